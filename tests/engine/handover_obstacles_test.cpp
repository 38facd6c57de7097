// What can be in a handover's way: a running pipeline, open transactions, DDL, and a log that is out of reach.

#include <algorithm>
#include <csignal>
#include <tuple>

#include "tests/engine/handover_trial.h"

namespace tailrace::test::handover {
namespace {

using Catch::Contains;

// It has changed the first item.
std::unique_ptr<sql::Session> open_transaction(const MovingTrial& trial) {
  std::unique_ptr<sql::Session> session = trial.host().session(trial.db());
  session->query("BEGIN");
  session->query(trial.bump("id = 1"));
  return session;
}

}  // namespace

TEST_CASE("a pending handover shows, is refused while the pipeline runs, and can be called off", "[handover]") {
  on_movers({"sqlite"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.use("trigger");
    CHECK_THAT(trial.expect(0, "handover").out, Contains("nothing to hand over"));
    CHECK_FALSE(std::filesystem::exists(trial.path("state")));
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    trial.use("timestamp");
    CHECK_THAT(trial.status("/warnings"), Contains("handover to the timestamp strategy is pending"));
    CHECK_THAT(trial.expect(2, "check").out, Contains("tailrace handover"));
    CHECK_THAT(trial.expect(2, "handover").err, Contains("in use"));
    CHECK(process->stop(SIGTERM).code == 0);
    trial.stamps = "column = 'missing'\n";
    trial.use("timestamp");
    CHECK_THAT(trial.expect(2, "handover").err, Contains("missing"));
    trial.sql(trial.bump("id = 1"));
    trial.use("trigger");
    trial.once();
    CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u");
    CHECK(trial.status("/warnings") == "[]");
  });
}

TEST_CASE("a transaction that is open at the cut arrives by the log", "[handover]") {
  on_movers({"mariadb", "mysql84"}, [](MovingTrial& trial) {
    for_pairs({{"trigger", "log"}, {"timestamp", "log"}}, [&](const std::string& from, const std::string& to) {
      trial.create_items(2);
      trial.begin_by(from);
      const auto late = open_transaction(trial);
      trial.sql(trial.bump("id = 2"));
      trial.use(to);
      const std::unique_ptr<Process> process = start_tailrace({"handover", trial.config()});
      // Dropping the triggers has to wait for it, but the cut has not.
      CHECK(eventually([&] { return contains(process->err(), "the cut is at"); }));
      late->query("COMMIT");
      CHECK(process->wait().code == 0);
      trial.once();
      trial.require_replay();
      CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u u");
      CHECK(strategies_of(trial.events()) == from + " log");
    });
  });
}

TEST_CASE("on PostgreSQL the cut waits for open transactions, and later DDL is followed", "[handover]") {
  on_movers({"postgres"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("trigger");
    const auto late = open_transaction(trial);
    trial.use("log");
    const std::unique_ptr<Process> process = start_tailrace({"handover", trial.config()});
    CHECK(eventually([&] { return trial.value("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"; }));
    trial.sql(trial.bump("id = 2"));
    late->query("COMMIT");
    CHECK(process->wait().code == 0);
    trial.sql(trial.bump("id = 2") + "ALTER TABLE items ADD extra INT DEFAULT 7;" + trial.bump("id = 1"));
    trial.once();
    trial.require_replay();
    CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u u u ddl u");
  });
}

TEST_CASE("a handover that is killed while the server makes its slot can be run again, or called off", "[handover]") {
  on_movers({"postgres"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("trigger");
    const auto late = open_transaction(trial);
    trial.use("log");
    const std::unique_ptr<Process> process = start_tailrace({"handover", trial.config()});
    CHECK(eventually([&] { return trial.log_objects() == "2"; }));
    process->stop(SIGKILL);
    SECTION("again") {
      const std::unique_ptr<Process> again = start_tailrace({"handover", trial.config()});
      CHECK(eventually([&] { return contains(again->err(), "trying again") || !again->is_running(); }));
      late->query("COMMIT");
      CHECK(again->wait().code == 0);
      trial.once();
    }
    SECTION("called off") {
      late->query("COMMIT");
      CHECK(eventually([&] {
        return trial.value(
                   "SELECT count(*) FROM pg_replication_slots WHERE active AND database = current_database()") == "0";
      }));
      trial.use("trigger");
      trial.once();
      CHECK(trial.log_objects() == "0");
    }
    CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u");
  });
}

TEST_CASE("calling off a handover that was killed while the server makes a trigger leaves none", "[handover]") {
  on_movers({"mariadb"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("log");
    const auto late = open_transaction(trial);
    const auto is_making_one = [&] {
      return trial.value(fmt::format("SELECT count(*) FROM information_schema.processlist WHERE user = '{}' AND info "
                                     "LIKE 'CREATE TRIGGER%'",
                                     trial.account())) != "0";
    };
    trial.use("trigger");
    const std::unique_ptr<Process> process = start_tailrace({"handover", trial.config()});
    CHECK(eventually(is_making_one));
    process->stop(SIGKILL);
    trial.use("log");
    trial.once();
    late->query("COMMIT");
    CHECK(eventually([&] { return !is_making_one(); }));
    CHECK_FALSE(trial.has_triggers());
    trial.sql(trial.insert(3));
  });
}

TEST_CASE("a backlog that stops the pipeline stops the handover before it makes triggers", "[handover]") {
  on_movers({"mariadb"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("log");
    trial.sql("SET binlog_format = STATEMENT;" + trial.bump("id = 1"));
    trial.use("trigger", "on_unlogged_change = 'stop'");
    trial.expect(3, "handover");
    CHECK_FALSE(trial.has_triggers());
    trial.expect(0, "snapshot", {"items"});
    trial.expect(0, "handover");
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a column that is excluded under a former name has to be named anew to leave the log", "[handover]") {
  on_movers({"mariadb", "postgres"}, [](MovingTrial& trial) {
    const auto excluding = [](const std::string& columns) {
      return fmt::format("[pipeline.table.'*']\nexclude_columns = [{}]", columns);
    };
    trial.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, card TEXT, rest TEXT); CREATE TABLE other (id INT PRIMARY KEY, card "
        "TEXT)");
    trial.begin_by("log", excluding("'card'"));
    trial.sql("INSERT INTO t VALUES (1, 'secret', 'a'); ALTER TABLE t RENAME COLUMN card TO pan");
    trial.use("trigger", excluding("'card'"));
    CHECK_THAT(trial.expect(2, "handover").err, Contains(R"("pan")") && Contains("former name"));
    CHECK_FALSE(trial.has_triggers());
    // Then only the backlog has a column of that name.
    if (trial.host().is_mysql_family()) trial.sql("DROP TABLE other");
    trial.move_to("trigger", excluding("'card', 'pan'"));
    trial.use("trigger", excluding(trial.host().is_mysql_family() ? "'pan'" : "'card', 'pan'"));
    trial.sql("INSERT INTO t VALUES (2, 'secret', 'b')");
    trial.once();
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    const Words rows = {R"({"id":1,"rest":"a"})", R"({"id":2,"rest":"b"})"};
    CHECK(afters_of(trial.events(), "c") == rows);
    CHECK(afters_of(trial.events(), "r") == rows);
  });
}

TEST_CASE("a table that is renamed or made before the cut keeps its changes", "[handover]") {
  on_movers({"mariadb", "postgres"}, [](MovingTrial& trial) {
    trial.sinks += file_sink("narrow") + "tables = ['a']\n" + file_sink("late") + "tables = ['b']\n";
    trial.sql("CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1), (2)");
    trial.begin_by("log");
    std::ignore = trial.new_events();
    trial.sql("ALTER TABLE a RENAME TO b");
    trial.sql("DELETE FROM b WHERE id = 1; INSERT INTO b VALUES (3)");
    trial.move_to("trigger");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "ddl d c");
    CHECK(replay(trial.events("narrow.jsonl")).empty());
    trial.require_replay(trial.events("late.jsonl"));
    trial.require_replay();
    if (trial.host().is_postgres()) return;
    trial.move_to("log");
    trial.sql(
        "CREATE TABLE made (id INT PRIMARY KEY); INSERT INTO made VALUES (1), (2); DELETE FROM made WHERE id = 1");
    trial.move_to("trigger");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "ddl c c d r snapshot_end");
  });
}

TEST_CASE("a steady stream of deletes that may cascade does not keep a cut from being made", "[handover]") {
  on_movers({"mariadb", "mysql57"}, [](MovingTrial& trial) {
    trial.sql(
        "CREATE TABLE parent (id INT AUTO_INCREMENT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, parent INT,"
        "FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE)");
    trial.begin_by("log");
    {
      const Writers writers(trial.host(), trial.db(), 1, [](sql::Session& session, std::mt19937&) {
        session.query("INSERT INTO parent VALUES ()");
        session.query("DELETE FROM parent");
      });
      writers.await_writes(10);
      trial.move_to("trigger");
      trial.move_to("log");
    }
    trial.once();
    const Events events = trial.events();
    const std::string last_id = trial.value(
        "SELECT auto_increment - 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = "
        "'parent'");
    CHECK(std::to_string(std::ranges::count(events, "c", &Event::op)) == last_id);
    CHECK(std::to_string(std::ranges::count(events, "d", &Event::op)) == last_id);
    CHECK(std::ranges::count(events, "drift", &Event::op) >= 10);
  });
}

TEST_CASE("a slot is not forgotten when the log is left by a reset", "[handover]") {
  on_movers({"postgres"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("log");
    trial.use("timestamp");
    trial.expect(0, "position", {"reset"});
    trial.once();
    CHECK(trial.log_objects() == "0");
    trial.require_replay();
  });
}

TEST_CASE("triggers that cannot be dropped yet do not keep the pipeline from running", "[handover]") {
  on_movers({"mariadb"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("trigger");
    const auto late = open_transaction(trial);
    trial.use("log");
    CHECK_THAT(trial.expect(4, "handover", {"--timeout", "0s"}).err, Contains("still in the source"));
    trial.sql(trial.bump("id = 2"));
    CHECK_THAT(trial.once().err, Contains("still in the source"));
    late->query("COMMIT");
    trial.once();
    CHECK_FALSE(trial.has_triggers());
    CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u u");
    trial.require_replay();
  });
}

TEST_CASE("no cut is made while an XA transaction is prepared", "[handover]") {
  on_movers({"mysql57", "mysql84"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("trigger");
    const auto branch = trial.host().session(trial.db());
    for (const std::string& statement :
         Words{"XA START 'handover'", trial.bump("id = 1"), "XA END 'handover'", "XA PREPARE 'handover'"})
      branch->query(statement);
    trial.use("log");
    const Exit refused = trial.command("handover", {"--timeout", "0s"});
    branch->query("XA COMMIT 'handover'");
    CHECK(refused.code == 4);
    CHECK_THAT(refused.err, Contains("XA transaction is prepared"));
    trial.expect(0, "handover");
    trial.once();
    CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u");
    trial.require_replay();
  });
}

TEST_CASE("DDL before and after the cut is told once, by the side that it is on", "[handover]") {
  on_movers({"mysql57", "postgres"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.create_items(1, "dropped");
    trial.begin_by("trigger", "on_unlogged_change = 'reread'");
    trial.sql("ALTER TABLE items ADD extra INT DEFAULT 7; DROP TABLE dropped;" + trial.bump("id = 1"));
    trial.create_items(2, "made");
    trial.move_to("log", "on_unlogged_change = 'reread'");
    trial.sql("TRUNCATE made;" + trial.insert(5, "made") + trial.bump("id = 2") +
              "CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1);");
    trial.sql("ALTER TABLE items ADD more INT DEFAULT 8;" + trial.bump("id = 1"));
    trial.move_to("trigger");
    trial.sql("INSERT INTO later VALUES (2);" + trial.bump("id = 2"));
    trial.once();
    trial.require_replay();
    CHECK_THAT(harness::read_file(trial.path("events.jsonl")),
               Contains(R"("fill":7)") && Contains(R"("fill":8)") && !Contains("drift"));
  });
}

TEST_CASE("tables that are emptied over and over around the cut end up right", "[handover]") {
  on_movers({"mysql57", "postgres"}, [](MovingTrial& trial) {
    const std::string policy = "on_unlogged_change = 'reread'";
    trial.create_items(1);
    trial.begin_by("trigger", policy);
    trial.use("log", policy);
    const std::unique_ptr<Process> process = start_tailrace({"handover", trial.config()});
    const auto session = trial.host().session(trial.db());
    for (int id = 2; id < 20 && process->is_running(); ++id) {
      session->query("TRUNCATE items");
      session->query(trial.insert(id));
    }
    const Exit exit = process->wait();
    INFO(exit.err);
    REQUIRE(exit.code == 0);
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("after the handover to triggers the log is not needed; before it, its loss is no secret", "[handover]") {
  on_movers({"mariadb", "mysql84"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("log");
    trial.sql(trial.bump("id = 1"));
    const auto withdraw = [&] { trial.sql("REVOKE REPLICATION SLAVE ON *.* FROM " + trial.account()); };
    SECTION("in time") {
      trial.move_to("trigger");
      withdraw();
      trial.sql(trial.bump("id = 2"));
      trial.once();
      CHECK(ops_of(trial.events()) == "ddl r r snapshot_end u u");
    }
    SECTION("too late") {
      withdraw();
      trial.use("trigger");
      CHECK_THAT(trial.expect(3, "handover").err, Contains("can no longer give") && Contains("reset"));
      CHECK_FALSE(trial.has_triggers());
      trial.once(2);
      trial.expect(0, "position", {"reset"});
      trial.expect(0, "handover");
      trial.once();
      CHECK_THAT(ops_of(trial.events()), Catch::EndsWith("t r r snapshot_end"));
    }
    trial.require_replay();
  });
}

}  // namespace tailrace::test::handover
