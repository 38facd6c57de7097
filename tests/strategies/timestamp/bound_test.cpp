#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <future>

#include "core/text.h"
#include "sql/horizon.h"
#include "tests/harness/postgres.h"
#include "tests/support/fake_clock.h"
#include "tests/support/portable.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

constexpr std::int64_t second = 1'000'000;

// Has it deliver changes to another row for that long, so that its watermark would pass anything that it cannot see.
void keep_busy(const AnyTrial& trial, Process& process, Duration duration) {
  for (const Deadline until = Clock::now() + duration; Clock::now() < until;) {
    trial.sql(trial.bump("id = 1", "busy"));
    trial.await(process,
                fmt::format(R"({{"id":1,"version":{},"note":"busy")", trial.value("SELECT version FROM busy")));
  }
}

void create_tables(const AnyTrial& trial) {
  trial.create_items(2);
  trial.create_items(1, "busy");
  trial.sql("UPDATE busy SET note = 'busy'");
}

// The replica applies nothing for longer than the overlap, while a run comes and goes.
void require_late_apply(AnyTrial& trial, Host& replica, const std::string& pause, const std::string& resume) {
  trial.url = replica.reader_url(trial.db());
  trial.settings += "[pipeline.timestamp]\noverlap = '1s'\n";
  const auto has_caught_up = [&] { return select_all(replica, trial.db()) == select_all(trial.host(), trial.db()); };
  const std::string database =
      replica.is_postgres() ? "SELECT datname FROM pg_database WHERE datname = '" : "SHOW DATABASES LIKE '";
  REQUIRE(eventually([&] {
    return replica.session(replica.is_postgres() ? "postgres" : "")->value(database + trial.db() + "'") == trial.db();
  }));
  REQUIRE(eventually(has_caught_up));
  CHECK_THAT(trial.begin().err, Contains("is a replica") && Contains("sweep"));
  replica.script(trial.db(), pause);
  trial.sql(trial.bump("id = 1"));
  for (const Deadline until = Clock::now() + Duration(4500); Clock::now() < until;) trial.once();
  REQUIRE_FALSE(has_caught_up());
  replica.script(trial.db(), resume);
  REQUIRE(eventually(has_caught_up));
  trial.once();
  trial.require_replay();
}

}  // namespace

TEST_CASE("a transaction keeps the floor of the look that missed it", "[timestamp]") {
  sql::Floors floors;
  const auto look = [&](const std::vector<sql::Floors::Open>& open, std::int64_t unseen) {
    sql::Horizon horizon;
    floors.apply(open, unseen * second, horizon);
    return fmt::format("{}{} {}", horizon.bound / second, horizon.is_guess ? "?" : "", horizon.holder);
  };
  CHECK(look({{.ids = {"old"}, .started = 990 * second, .name = "old"}}, 1000) == "389? old");
  CHECK(look({}, 1001) == "1000 ");
  CHECK(look({{.ids = {"a", "b"}, .started = 1005 * second, .name = "new"}}, 1006) == "1000 new");
  CHECK(look({{.ids = {"c", "b"}, .started = 1005 * second, .name = "renamed"}}, 1010) == "1000 renamed");
  CHECK(look({{.ids = {"d"}, .started = 1012 * second, .is_exact = true, .name = "exact"}}, 1015) == "1011 exact");
}

TEST_CASE("the transaction that holds the bound back is named, and rows beyond it are sent once", "[timestamp]") {
  on_each({"mysql84", "postgres"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.create_items(2);
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    const auto idle = trial.host().session(trial.db());
    const std::string who = idle->value(trial.host().is_postgres() ? "SELECT 'process ' || pg_backend_pid()"
                                                                   : "SELECT CONCAT('connection ', CONNECTION_ID())");
    idle->query("BEGIN");
    idle->query(trial.bump("id = 1"));
    trial.sql(trial.bump("id = 2"));
    CHECK(eventually([&] { return contains(process->err(), "held back by the transaction of " + who); }));
    CHECK(eventually([&] { return contains(trial.status("/warnings"), who); }));
    CHECK(process->stop(SIGTERM).code == 0);
    CHECK_THAT(trial.once().err + trial.status("/warnings"), Contains(who));
    idle->query("COMMIT");
    trial.once();
    CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u u");
    CHECK(trial.status("/warnings") == "[]");
  });
}

TEST_CASE("a statement that waits for a lock is stamped before its transaction begins, and still arrives",
          "[timestamp]") {
  on_each({"mariadb", "mysql84"}, {"timestamp"}, [](AnyTrial& trial) {
    create_tables(trial);
    trial.sql("CREATE TABLE _tailrace_gate (n INT); INSERT INTO _tailrace_gate VALUES (1)");
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    const auto keeper = trial.host().session(trial.db());
    const auto waiter = trial.host().session(trial.db());
    keeper->query("LOCK TABLES _tailrace_gate WRITE");
    waiter->query("BEGIN");
    std::future<void> waiting =
        std::async(std::launch::async, [&] { waiter->query(trial.bump("id = (SELECT n FROM _tailrace_gate)")); });
    keep_busy(trial, *process, Duration(3500));
    keeper->query("UNLOCK TABLES");
    waiting.get();
    keep_busy(trial, *process, Duration(1000));
    waiter->query("COMMIT");
    trial.await_replay(*process);
  });
}

TEST_CASE("a prepared transaction, and one that the account cannot see into, hold the bound", "[timestamp]") {
  on_each({"postgres"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.url = trial.host().reader_url(trial.db());
    trial.settings += "[pipeline.timestamp]\noverlap = '0s'\n";
    create_tables(trial);
    CHECK_THAT(trial.begin().err, Contains("GRANT pg_read_all_stats"));
    const std::unique_ptr<Process> process = trial.start_running();
    const auto hidden = trial.host().session(trial.db());
    hidden->query("BEGIN;" + trial.bump("id = 1"));
    keep_busy(trial, *process, Duration(2500));
    hidden->query("PREPARE TRANSACTION '" + trial.db() + "'");
    keep_busy(trial, *process, Duration(500));
    hidden->query("COMMIT PREPARED '" + trial.db() + "'");
    trial.await_replay(*process);
  });
}

TEST_CASE("without the privilege to see transactions, the overlap catches a late commit", "[timestamp]") {
  on_each({"mysql57"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.url = trial.host().reader_url(trial.db());
    create_tables(trial);
    CHECK_THAT(trial.begin().err,
               Contains("GRANT PROCESS") && Contains("overlap of 60s") && Contains("hard_deletes = true"));
    const std::unique_ptr<Process> process = trial.start_running();
    const auto hidden = trial.host().session(trial.db());
    hidden->query("BEGIN");
    hidden->query(trial.bump("id = 1"));
    keep_busy(trial, *process, Duration(3000));
    hidden->query("COMMIT");
    trial.await_replay(*process);
  });
}

TEST_CASE("a server that may be a replica is treated as one", "[timestamp]") {
  on_each({"mysql84"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.sql(fmt::format(
        "CREATE USER {0} IDENTIFIED BY 'x'; GRANT PROCESS ON *.* TO {0}; GRANT SELECT ON {0}.* TO {0}", trial.db()));
    trial.url = fmt::format("mysql://{}:x{}", trial.db(), trial.url.substr(trial.url.find('@')));
    CHECK_THAT(trial.expect(0, "check").out, Contains("overlap of 60s") && Contains("GRANT REPLICATION CLIENT"));
  });
}

TEST_CASE("a delayed replica loses nothing, however far behind it is", "[timestamp][long]") {
  for_each_installed({"mysql84", "postgres"}, [](const std::string& kind) {
    if (kind == "postgres") {
      harness::Postgres primary;
      harness::Postgres standby({"recovery_min_apply_delay=500ms"}, &primary);
      AnyTrial trial(primary, "timestamp");
      trial.create_items(2);
      require_late_apply(trial, standby, "SELECT pg_wal_replay_pause()", "SELECT pg_wal_replay_resume()");
      return;
    }
    Server primary(kind);
    Server replica(kind);
    const std::string end = primary.log_end();
    replica.script("mysql", fmt::format("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, "
                                        "SOURCE_USER = 'reader', SOURCE_PASSWORD = '{}', "
                                        "SOURCE_SSL = 1, SOURCE_LOG_FILE = '{}', SOURCE_LOG_POS = {}; START REPLICA",
                                        primary.port(), Host::password, split(end, ':')[0], split(end, ':')[1]));
    AnyTrial trial(primary, "timestamp");
    trial.create_items(2);
    const auto delay = [](int seconds) {
      return fmt::format(
          "STOP REPLICA SQL_THREAD; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = {}; START REPLICA SQL_THREAD", seconds);
    };
    require_late_apply(trial, replica, delay(3600), delay(0));
  });
}

TEST_CASE("a server's clock that is set back is followed", "[timestamp]") {
  for_each_installed({"mariadb"}, [](const std::string& kind) {
    const FakeClock clock(0);
    Server server(kind, {}, clock.environment());
    AnyTrial trial(server, "timestamp");
    trial.create_items(2);
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    clock.set(-600);
    REQUIRE(sql::number_of(server.value("SELECT UNIX_TIMESTAMP()")) < (now_ms() / 1000) - 500);
    trial.sql(trial.bump("id = 1"));
    trial.await_replay(*process);
    CHECK_THAT(process->stop(SIGTERM).err, Contains("clock has gone back"));
    clock.set(-1200);
    trial.sql(trial.bump("id = 2"));
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a running statement with an emoji neither stops the polls nor gets its row missed", "[timestamp]") {
  on_each({"mariadb", "mysql9"}, {"timestamp"}, [](AnyTrial& trial) {
    create_tables(trial);
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    std::unique_ptr<sql::Session> gate = trial.host().session(trial.db());
    gate->query("DO GET_LOCK('gate', 0)");
    const std::future<void> update = std::async(std::launch::async, [&] {
      trial.host()
          .session(trial.db())
          ->query("UPDATE items SET note = CONCAT('😀', GET_LOCK('gate', 30)) WHERE id = 1");
    });
    keep_busy(trial, *process, Duration(3000));
    gate.reset();
    update.wait();
    trial.await_replay(*process);
  });
}

}  // namespace tailrace::test
