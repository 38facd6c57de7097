#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/harness/server.h"

namespace tailrace::test {

using harness::Host;
using harness::Server;
using Kinds = std::vector<std::string>;
using ServerTest = std::function<void(Server&)>;

// Of the MySQL family.
[[nodiscard]] Kinds all_kinds();
// Those, postgres and sqlite.
[[nodiscard]] Kinds all_hosts();
// Debian's PostgreSQL, and the newest.
[[nodiscard]] Kinds postgres_kinds();
// One for each dialect.
[[nodiscard]] Kinds dialects();
// One for each way to resume: by offset, by MySQL's GTIDs and by MariaDB's.
[[nodiscard]] Kinds resuming_kinds();

// For tests without sections. A kind that is not installed gets a message, and in CI fails the test.
[[nodiscard]] bool is_installed(const std::string& kind);
[[nodiscard]] Host& shared_host(const std::string& kind);

// Runs `test` as a section for each kind, on a server that tests share. A kind that is not installed is skipped with
// a message, and in CI fails.
void on_servers(const Kinds& kinds, const ServerTest& test);
void on_hosts(const Kinds& kinds, const std::function<void(Host&)>& test);
// For a test that starts what it needs.
void for_each_installed(const Kinds& kinds, const std::function<void(const std::string&)>& test);
// The same on a server of its own, for a test that changes the server.
void on_own_servers(const Kinds& kinds, const std::vector<std::string>& flags, const ServerTest& test);

// 0 for SQLite.
[[nodiscard]] std::uint16_t port_of(const Host& host);
// The URL with that port in place of the host's.
[[nodiscard]] std::string through(std::string url, const Host& host, std::uint16_t port);

[[nodiscard]] int skipped();
void stop_shared_servers();

}  // namespace tailrace::test
