// What holds for every strategy on every database.

#include <fcntl.h>
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "core/file.h"
#include "core/text.h"
#include "tests/sinks/database/replica.h"
#include "tests/support/callback.h"
#include "tests/support/portable.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

Words all_strategies() { return {"log", "trigger", "timestamp"}; }
Words polling_strategies() { return {"trigger", "timestamp"}; }

// MySQL's log has tests of its own for these.
void on_all_but_binlogs(const Kinds& kinds, const std::function<void(AnyTrial&)>& test) {
  for (const std::string& kind : kinds)
    on_each({kind}, kind == "postgres" ? all_strategies() : polling_strategies(), test);
}

void see_deletes(AnyTrial& trial) {
  if (trial.strategy() == "timestamp") trial.settings += "[pipeline.timestamp]\nhard_deletes = true\n";
}

// Kills it each time that its file has grown.
void kill_repeatedly(const AnyTrial& trial, int times) {
  for (int i = 0; i < times; ++i) {
    const std::size_t before = harness::read_file(trial.path("events.jsonl")).size();
    const std::unique_ptr<Process> process = trial.start_running();
    const Deadline not_before = Clock::now() + Duration(i * 90);
    REQUIRE(eventually([&] {
      return !process->is_running() ||
             (Clock::now() > not_before && harness::read_file(trial.path("events.jsonl")).size() > before);
    }));
    const Exit exit = process->stop(SIGKILL);
    INFO(exit.err);
    REQUIRE(exit.code == 128 + SIGKILL);
  }
}

}  // namespace

TEST_CASE("a snapshot and the changes after it give the table, and an idle run gives nothing", "[conformance]") {
  Kinds kinds = all_hosts();
  kinds.emplace_back("postgres18");
  on_each(kinds, all_strategies(), [](AnyTrial& trial) {
    const bool by_stamps = trial.strategy() == "timestamp";
    see_deletes(trial);
    trial.create_items(3);
    trial.begin();
    CHECK(ops_of(trial.new_events()) == "ddl r r r snapshot_end");
    const std::int64_t start = now_ms();
    trial.sql(trial.insert(4) + trial.bump("id = 1") + "DELETE FROM items WHERE id = 2;");
    trial.once();
    const Events changes = trial.new_events();
    CHECK(ops_of(changes) == (by_stamps ? "u u d" : "c u d"));
    for (const Event& event : changes) {
      CHECK(json_at(event.line, "/source/strategy") == '"' + trial.strategy() + '"');
      CHECK((event.ts_ms > start - 2000 && event.ts_ms <= now_ms()));
      CHECK((event.op != "u" || (event.before == "null") == by_stamps));
      CHECK(contains(event.line, R"("schema":"public")") == trial.host().is_postgres());
    }
    trial.sql(fmt::format("UPDATE items SET id = 30, note = 'it''s \"é\"', updated_at = {} WHERE id = 3", trial.now()));
    trial.once();
    CHECK(ops_of(trial.new_events()) == (by_stamps ? "u d" : "u"));
    trial.once();
    CHECK(trial.new_events().empty());
    trial.require_replay();
  });
}

TEST_CASE("kills under load lose nothing and move no row back", "[conformance][long]") {
  on_all_but_binlogs(all_hosts(), [](AnyTrial& trial) {
    trial.sinks += "checkpoint_interval = '20ms'\n";
    trial.create_items(40);
    trial.begin();
    {
      const Writers writers(trial.host(), trial.db(), 3, trial.bumping(40));
      kill_repeatedly(trial, 4);
    }
    trial.once();
    trial.require_replay();
    require_rising_versions(trial.events(), trial.strategy() != "timestamp");
  });
}

TEST_CASE("a snapshot that is killed while rows change goes on, and moves no row back", "[conformance][long]") {
  on_all_but_binlogs({"mariadb", "mysql84", "postgres", "sqlite"}, [](AnyTrial& trial) {
    trial.sinks += "checkpoint_interval = '1ms'\n";
    see_deletes(trial);
    trial.create_items(10'000);
    trial.expect(0, "install");
    {
      const Writers writers(trial.host(), trial.db(), 2, trial.bumping(10'000));
      kill_repeatedly(trial, 3);
    }
    trial.once();
    const Events events = trial.events();
    trial.require_replay(events);
    require_rising_versions(events, false);
    CHECK(afters_of(events, "r").size() == 10'000);
  });
}

TEST_CASE("a request that breaks off a snapshot leaves out no change", "[conformance]") {
  on_each(dialects(), {"log", "trigger"}, [](AnyTrial& trial) {
    trial.sinks = std::string(cache_sink) + "checkpoint_interval = '0ms'\n";
    trial.create_items(2000);
    std::string lines;
    run_callback(trial, lines, [&] { return contains(lines, R"("op":"r")"); });
    const std::size_t before = lines.size();
    REQUIRE(afters_of(parse_events(lines), "r").size() < 2000);
    trial.sql(trial.bump("id IN (1, 2000)") +
              "DELETE FROM items WHERE id = 1999; UPDATE items SET id = 0 WHERE id = 1998");
    trial.expect(0, "snapshot", {"items"});
    run_callback(trial, lines);
    CHECK_THAT(ops_of(parse_events(lines.substr(before))).substr(0, 20), Catch::StartsWith("u u d u t r"));
    trial.require_replay(parse_events(lines));
  });
}

TEST_CASE("a late commit arrives, a rollback does not, and neither holds up the rest", "[conformance][long]") {
  on_all_but_binlogs({"mariadb", "mysql57", "mysql80", "mysql84", "mysql9", "postgres"}, [](AnyTrial& trial) {
    trial.create_items(3);
    trial.begin();
    const auto late = trial.host().session(trial.db());
    const auto undone = trial.host().session(trial.db());
    for (const auto& [session, where] : {std::pair(late.get(), "id = 1"), {undone.get(), "id = 3"}}) {
      session->query("BEGIN");
      session->query(trial.bump(where));
    }
    // Later commits are delivered until the first is older than any margin, by one run and then by others.
    const std::unique_ptr<Process> process = trial.start_running();
    for (const Deadline old_enough = Clock::now() + Duration(trial.strategy() == "timestamp" ? 3200 : 0);;) {
      trial.sql(trial.bump("id = 2"));
      trial.await(*process,
                  fmt::format(R"({{"id":2,"version":{},)", trial.value("SELECT version FROM items WHERE id = 2")));
      if (Clock::now() > old_enough) break;
    }
    CHECK(process->stop(SIGTERM).code == 0);
    trial.once();
    late->query("COMMIT");
    undone->query("ROLLBACK");
    trial.once();
    trial.require_replay();
    require_rising_versions(trial.events(), trial.strategy() != "timestamp");
  });
}

TEST_CASE("a sink that is away gets all that it missed, and a new one its own snapshot", "[conformance]") {
  on_each(dialects(), all_strategies(), [](AnyTrial& trial) {
    see_deletes(trial);
    const std::string first = trial.sinks;
    trial.sinks = first + file_sink("away");
    trial.create_items(3);
    trial.begin();
    trial.sinks = first;
    for (const std::string& change : {trial.bump("id < 3"), std::string("DELETE FROM items WHERE id = 3")}) {
      trial.sql(change);
      trial.once();
    }
    trial.sinks = first + file_sink("away") + file_sink("new");
    trial.once();
    const Events all = trial.events();
    const Events away = trial.events("away.jsonl");
    REQUIRE(ops_of(away) == "ddl r r r snapshot_end u u d");
    CHECK(away.back().id == all.back().id);
    CHECK(ops_of(trial.events("new.jsonl")) == "ddl r r snapshot_end");
    for (const char* file : {"events.jsonl", "away.jsonl", "new.jsonl"}) trial.require_replay(trial.events(file));
  });
}

TEST_CASE("tables that come and go are followed, and one can be read again", "[conformance][long]") {
  on_all_but_binlogs(dialects(), [](AnyTrial& trial) {
    trial.settings += "snapshot = 'never'\n";
    trial.create_items(2);
    trial.begin();
    trial.sql(trial.bump("id = 1"));
    trial.once();
    CHECK(ops_of(trial.new_events()) == "ddl u");
    trial.create_items(1, "stopped");
    const std::unique_ptr<Process> process = trial.start_running();
    trial.expect(0, "snapshot", {"items"});
    trial.create_items(2, "running");
    trial.await_replay(*process);
    trial.sql("DROP TABLE stopped;" + trial.bump("id = 2", "running"));
    trial.await_replay(*process);
    CHECK(process->stop(SIGTERM).code == 0);
    CHECK_THAT(ops_of(trial.events()), Contains(" t ") && !Contains("drift"));
    trial.expect(0, "position", {"reset"});
    trial.expect(0, "snapshot", {"*"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a table may be dropped or altered just before any query that names it", "[conformance][long]") {
  const std::string ddl = GENERATE("DROP TABLE fleeting", "ALTER TABLE fleeting DROP note");
  INFO(ddl);
  on_each({"mariadb", "postgres"}, all_strategies(), [&](AnyTrial& trial) {
    const Host& host = trial.host();
    trial.settings += "on_unlogged_change = 'reread'\n";
    trial.create_items(1);
    trial.begin();
    harness::Proxy proxy(port_of(host));
    trial.url =
        through(trial.url, host, proxy.port()) + (host.is_postgres() ? "?sslmode=disable" : "?ssl-mode=disabled");
    const std::unique_ptr<sql::Session> session = host.session(trial.db());
    // The proxy stands still meanwhile, so a lock of tailrace's would never be released.
    session->query(host.is_postgres() ? "SET lock_timeout = 50" : "SET lock_wait_timeout = 0");
    int query = 0;
    for (std::atomic<int> left = 0; left <= 0;) {
      INFO("query " << ++query);
      trial.create_items(2, "fleeting");
      left = query;
      proxy.before("fleeting", [&] {
        try {
          if (--left == 0) session->query(ddl);
        } catch (const sql::Failure&) {  // NOLINT(bugprone-empty-catch): no DDL can come at that moment.
        }
      });
      trial.expect(0, "run", {"--once", "--install"});
      proxy.before("", {});
      trial.once();
      trial.require_replay();
      trial.sql("DROP TABLE IF EXISTS fleeting");
      trial.once();
    }
    CHECK(query > 2);
  });
}

TEST_CASE("a row that only a column's new type holds does not come under the old one", "[conformance]") {
  on_each({"mariadb", "mysql84", "postgres"}, {"trigger", "timestamp"}, [](AnyTrial& trial) {
    trial.settings += "on_unlogged_change = 'reread'\n";
    trial.create_items(3);
    trial.sql("ALTER TABLE items ADD day DATE");
    const database::Replica replica(trial, shared_host("postgres"));
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql(std::string(trial.host().is_postgres() ? "ALTER TABLE items ALTER day TYPE TEXT;"
                                                     : "ALTER TABLE items MODIFY day TEXT;") +
              "UPDATE items SET day = 'never' WHERE id = 2");
    const auto has_come = [&] { return replica.value("SELECT CAST(day AS TEXT) FROM items WHERE id = 2") == "never"; };
    REQUIRE(eventually([&] { return !process->is_running() || has_come(); }));
    INFO(process->err());
    CHECK(has_come());
  });
}

TEST_CASE("an excluded column reaches neither the source's shadow table nor the state", "[conformance]") {
  on_each(dialects(), polling_strategies(), [](AnyTrial& trial) {
    trial.settings += "[pipeline.table.items]\nexclude_columns = ['note']\n";
    trial.sinks += file_sink("away");
    trial.create_items(1);
    trial.begin();
    trial.sinks = trial.sinks.substr(0, trial.sinks.rfind("[["));
    trial.sql(fmt::format("UPDATE items SET note = 'classified', version = 7654321, updated_at = {}", trial.now()));
    std::string stored;
    for (const std::string& table : trial.own_tables()) {
      for (const auto& row : trial.host().session(trial.db())->query("SELECT * FROM " + table).rows)
        stored += join(row, " ");
    }
    CHECK(contains(stored, "7654321") == (trial.strategy() == "trigger"));
    trial.once();
    // What the outbox holds is read with no rule at all.
    trial.settings = trial.settings.substr(0, trial.settings.find("[pipeline.table"));
    trial.sinks += file_sink("away");
    trial.once();
    const Events away = trial.events("away.jsonl");
    REQUIRE_FALSE(afters_of(away, "u").empty());
    CHECK_THAT(stored + afters_of(away, "u").front(), Contains("7654321") && !Contains("classified"));
    CHECK(replay(away) == select_all(trial.host(), trial.db()));
  });
}

TEST_CASE("a rule that comes later holds for the changes that already wait", "[conformance]") {
  on_each({"sqlite"}, polling_strategies(), [](AnyTrial& trial) {
    const std::string first = trial.sinks;
    trial.sinks = first + file_sink("away");
    trial.create_items(1);
    trial.begin();
    trial.sinks = first;
    trial.sql(fmt::format("UPDATE items SET note = 'classified', version = 7, updated_at = {}", trial.now()));
    trial.once();
    trial.sinks = first + file_sink("away");
    trial.settings += "[pipeline.table.items]\nexclude_columns = ['note']\n";
    trial.once();
    CHECK_THAT(harness::read_file(trial.path("away.jsonl")),
               Contains(R"("version":7,"updated_at")") && !Contains("classified"));
    trial.sql("ALTER TABLE items RENAME note TO remark");
    CHECK_THAT(trial.once(2).err, Contains("note"));
  });
}

TEST_CASE("the backlog shows in status, and past max_backlog a sink is let go, loudly", "[conformance]") {
  on_each(dialects(), polling_strategies(), [](AnyTrial& trial) {
    const std::string first = trial.sinks;
    trial.settings += "max_backlog = 100\n";
    trial.sinks = file_sink("dead") + first;
    trial.create_items(60);
    trial.begin();
    trial.sql(trial.bump("id > 0"));
    if (trial.strategy() == "trigger") CHECK(trial.status("/shadow_rows") == "60");
    const auto without_it = [&] {
      trial.sinks = first;
      const Exit exit = trial.once();
      trial.sinks = file_sink("dead") + first;
      return exit.err;
    };
    CHECK_THAT(without_it(), Contains("\"dead\" is 60 changes") && Contains("will let go"));
    CHECK(trial.status("/backlog") == "60");
    CHECK_THAT(trial.expect(0, "status").out, Contains("60 changes") && Contains("60% of max_backlog"));
    trial.sql(trial.bump("id > 0"));
    CHECK_THAT(without_it(), Contains("tailrace lets go of it"));
    CHECK_THAT(trial.status("/warnings"), Contains("max_backlog") && Contains("new snapshot"));
    CHECK_THAT(trial.once(3).err, Contains("\"dead\"") && Contains("reset"));
    trial.expect(0, "position", {"reset", "--sink", "dead"});
    trial.once();
    trial.require_replay(trial.events("dead.jsonl"));
    trial.require_replay();
    CHECK(trial.status("/backlog") == "0");
  });
}

TEST_CASE("a sink that is stalled leaves nothing to pile up in the source, and is let go while it runs",
          "[conformance]") {
  on_each({"postgres"}, {"trigger"}, [](AnyTrial& trial) {
    harness::output_of({"mkfifo", trial.path("pipe")});
    const File pipe(trial.path("pipe"), O_RDWR);
    trial.settings += "snapshot = 'never'\nmax_backlog = '100KB'\n";
    trial.sinks = "[[pipeline.sink]]\nname = 'stalled'\ntype = 'file'\npath = 'pipe'\n";
    trial.create_items(10'000);
    trial.expect(0, "install");
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql(trial.bump("id > 0"));
    CHECK(eventually([&] { return contains(process->err(), "tailrace lets go of it"); }));
    trial.sql(trial.bump("id > 0"));
    CHECK(eventually([&] { return trial.value("SELECT count(*) FROM " + trial.own_tables().front()) == "0"; }));
  });
}

TEST_CASE("the state can be on a server, and connections may be lost", "[conformance][store]") {
  on_hosts({"mysql57", "postgres"}, [](Host& host) {
    for (const std::string& strategy : polling_strategies()) {
      AnyTrial trial(host, strategy);
      see_deletes(trial);
      trial.top = fmt::format("state = '{}'\n", host.owner_url(trial.db()));
      trial.create_items(3);
      trial.begin();
      const std::unique_ptr<Process> process = trial.start_running();
      CHECK(trial.status("/running") == "true");
      CHECK_THAT(trial.once(2).err, Contains("in use"));
      const auto admin = host.session(trial.db());
      for (const auto& row :
           admin
               ->query(host.is_postgres()
                           ? "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'owner'"
                           : "SELECT id FROM information_schema.processlist WHERE user = 'owner'")
               .rows) {
        if (!host.is_postgres()) static_cast<void>(admin->try_query("KILL " + row[0]));
      }
      trial.sql(trial.bump("id = 1") + trial.insert(4));
      trial.await_replay(*process);
      CHECK(process->stop(SIGTERM).code == 0);
      trial.sql("DELETE FROM items WHERE id = 2");
      trial.once();
      trial.require_replay();
      CHECK_FALSE(std::filesystem::exists(trial.path("state")));
    }
  });
}

TEST_CASE("both polling strategies work with the binary log off", "[conformance]") {
  on_own_servers({"mysql84"}, {"--skip-log-bin"}, [](Server& server) {
    for (const std::string& strategy : polling_strategies()) {
      AnyTrial trial(server, strategy);
      trial.create_items(2);
      trial.begin();
      trial.sql(trial.bump("id = 1"));
      trial.once();
      trial.require_replay();
    }
    CHECK(server.value("SELECT @@log_bin") == "0");
  });
}

}  // namespace tailrace::test
