#pragma once

#include <catch2/catch.hpp>
#include <functional>
#include <string>

#include "core/text.h"
#include "tests/harness/postgres.h"
#include "tests/support/portable.h"

namespace tailrace::test::wal {

using Catch::Contains;

inline constexpr const char* reread = "on_unlogged_change = 'reread'\n";

inline void on_wal(const std::function<void(AnyTrial&)>& test) { on_each({"postgres"}, {"log"}, test); }
inline void on_both_versions(const std::function<void(AnyTrial&)>& test) { on_each(postgres_kinds(), {"log"}, test); }

// For a test that changes the server.
inline void on_own_server(const std::string& kind, const Words& settings,
                          const std::function<void(harness::Postgres&, AnyTrial&)>& test) {
  for_each_installed({kind}, [&](const std::string&) {
    harness::Postgres server(settings, nullptr, kind);
    AnyTrial trial(server, "log");
    test(server, trial);
  });
}

// An expression over the trial's durable slot.
inline std::string slot(const AnyTrial& trial, const std::string& expression) {
  return trial.value("SELECT " + expression +
                     " FROM pg_replication_slots WHERE database = current_database() AND NOT temporary");
}

inline void change_port(AnyTrial& trial, std::uint16_t port) {
  trial.url = through(trial.host().owner_url(trial.db()), trial.host(), port);
}

// Makes changes while it is stopped, and returns what the next run gives.
inline Events after(AnyTrial& trial, const std::string& changes) {
  static_cast<void>(trial.new_events());
  trial.sql(changes);
  trial.once();
  return trial.new_events();
}

}  // namespace tailrace::test::wal
