#include "tests/support/servers.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <iostream>
#include <map>

#include "core/hash.h"
#include "tests/harness/postgres.h"

namespace tailrace::test {
namespace {

std::map<std::string, std::unique_ptr<Host>>& shared_servers() {
  static std::map<std::string, std::unique_ptr<Host>> servers;
  return servers;
}

std::map<std::string, int>& skips() {
  static std::map<std::string, int> counts;
  return counts;
}

// Always the same for one test, and spread evenly among the tests.
Kinds one_of(const Kinds& kinds) {
  if (kinds.empty()) return kinds;
  return {kinds[hash64(Catch::getResultCapture().getCurrentTestName(), kinds.size()) % kinds.size()]};
}

}  // namespace

bool is_installed(const std::string& kind) {
  const std::string why = Host::why_missing(kind);
  if (why.empty()) return true;
  if (!harness::environment("CI").empty()) FAIL(why);
  if (skips()[kind]++ == 0) std::cerr << "skipping tests, because " << why << "\n";
  return false;
}

Host& shared_host(const std::string& kind) {
  std::unique_ptr<Host>& host = shared_servers()[kind];
  if (!host) host = Host::start_kind(kind);
  // A reader that resumes by GTID has the server scan the current file from its start.
  if (host->is_mysql_family()) host->session("")->query("FLUSH LOCAL BINARY LOGS");
  return *host;
}

void for_each_installed(const Kinds& kinds, const std::function<void(const std::string&)>& test) {
  const bool is_brief = !harness::environment("TAILRACE_FEWER_SERVERS").empty();
  for (const std::string& kind : is_brief ? one_of(kinds) : kinds) {
    DYNAMIC_SECTION(kind) {
      if (is_installed(kind)) test(kind);
    }
  }
}

Kinds all_kinds() { return {"mariadb", "mysql57", "mysql80", "mysql84", "mysql9"}; }

Kinds resuming_kinds() { return {"mariadb", "mysql57", "mysql84"}; }

Kinds all_hosts() { return {"mariadb", "mysql57", "mysql80", "mysql84", "mysql9", "postgres", "sqlite"}; }

Kinds postgres_kinds() { return {"postgres", "postgres18"}; }

Kinds dialects() { return {"mysql84", "postgres", "sqlite"}; }

void on_hosts(const Kinds& kinds, const std::function<void(Host&)>& test) {
  for_each_installed(kinds, [&](const std::string& kind) { test(shared_host(kind)); });
}

void on_servers(const Kinds& kinds, const ServerTest& test) {
  on_hosts(kinds, [&](Host& host) { test(dynamic_cast<Server&>(host)); });
}

void on_own_servers(const Kinds& kinds, const std::vector<std::string>& flags, const ServerTest& test) {
  for_each_installed(kinds, [&](const std::string& kind) {
    Server server(kind, flags);
    test(server);
  });
}

int skipped() {
  int total = 0;
  for (const auto& [kind, count] : skips()) total += count;
  return total;
}

std::uint16_t port_of(const Host& host) {
  if (host.is_sqlite()) return 0;
  return host.is_postgres() ? dynamic_cast<const harness::Postgres&>(host).port()
                            : dynamic_cast<const Server&>(host).port();
}

std::string through(std::string url, const Host& host, std::uint16_t port) {
  const std::string own = fmt::format(":{}/", port_of(host));
  return url.replace(url.rfind(own), own.size(), fmt::format(":{}/", port));
}

void stop_shared_servers() { shared_servers().clear(); }

}  // namespace tailrace::test
