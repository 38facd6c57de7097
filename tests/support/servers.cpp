#include "tests/support/servers.h"

#include <catch2/catch.hpp>
#include <iostream>
#include <map>

namespace tailrace::test {
namespace {

std::map<std::string, std::unique_ptr<Server>>& shared_servers() {
  static std::map<std::string, std::unique_ptr<Server>> servers;
  return servers;
}

std::map<std::string, int>& skips() {
  static std::map<std::string, int> counts;
  return counts;
}

void for_each_installed(const Kinds& kinds, const std::function<void(const std::string&)>& test) {
  for (const std::string& kind : kinds) {
    DYNAMIC_SECTION(kind) {
      const std::string why = Server::why_missing(kind);
      if (why.empty()) {
        test(kind);
      } else if (!harness::environment("CI").empty()) {
        FAIL(why);
      } else if (skips()[kind]++ == 0) {
        std::cerr << "skipping tests, because " << why << "\n";
      }
    }
  }
}

}  // namespace

Kinds all_kinds() { return {"mariadb", "mysql57", "mysql80", "mysql84", "mysql9"}; }

Kinds resuming_kinds() { return {"mariadb", "mysql57", "mysql84"}; }

void on_servers(const Kinds& kinds, const ServerTest& test) {
  for_each_installed(kinds, [&](const std::string& kind) {
    std::unique_ptr<Server>& server = shared_servers()[kind];
    if (!server) server = std::make_unique<Server>(kind);
    // A reader that resumes by GTID has the server scan the current file from its start.
    server->connect()->query("FLUSH LOCAL BINARY LOGS");
    test(*server);
  });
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

void stop_shared_servers() { shared_servers().clear(); }

}  // namespace tailrace::test
