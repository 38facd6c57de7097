// Verification beside a stream: running, behind or stopped.

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/reconcile/support.h"

namespace tailrace::test::verify {
namespace {

using Catch::Contains;

// Rows that keep returning to an earlier state, which two looks at the source would take for rows that stand still.
Writers::Write flickering(const AnyTrial& trial) {
  return [&trial](sql::Session& session, std::mt19937& random) {
    const auto id = static_cast<int>(random() % 10);
    session.query(fmt::format("UPDATE flags SET version = 1 - version{} WHERE id = {}",
                              trial.strategy() == "timestamp" ? ", updated_at = " + trial.now() : "", id + 1));
    if (session.query(fmt::format("DELETE FROM flags WHERE id = {}", id + 100)).affected == 0)
      session.query(trial.insert(id + 100, "flags"));
    if (trial.strategy() != "timestamp")
      session.query(fmt::format("UPDATE lamps SET lit = 1 - lit WHERE n = {}", id + 1));
    trial.bumping(400)(session, random);
  };
}

void create_cascade(const Trial& trial) {
  trial.sql(
      "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY "
      "(parent) "
      "REFERENCES parent (id) ON DELETE CASCADE); INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child VALUES "
      "(10, 1), (20, 2), (30, 3);");
}

}  // namespace

TEST_CASE("under load there is no false alarm, and damage is found and mended", "[verify][long]") {
  on_each({"mysql84", "postgres", "sqlite"}, {"log", "trigger", "timestamp"}, [](AnyTrial& trial) {
    const Replica replica(trial, trial.host(), "batch_delay = '200ms'");
    trial.create_items(1000);
    trial.create_items(10, "flags");
    if (trial.strategy() == "timestamp") {
      trial.settings += "[pipeline.timestamp]\nhard_deletes = true\n";
    } else {
      trial.sql(fmt::format("CREATE TABLE lamps (n INT, lit INT); {} INSERT INTO lamps SELECT n, 0 FROM {};",
                            trial.host().is_postgres() ? "ALTER TABLE lamps REPLICA IDENTITY FULL;" : "", numbers(10)));
    }
    trial.begin();
    replica.sql(
        "UPDATE items SET version = -1 WHERE id = 900; DELETE FROM items WHERE id = 901; INSERT INTO items (id, "
        "version) VALUES (5000, 0);");
    const std::unique_ptr<Process> process = trial.start_running();
    {
      const Writers writers(trial.host(), trial.db(), 1, flickering(trial));
      writers.await_writes(30);
      CHECK(lines_of(report_of(trial, 0, {"--repair"})) ==
            Lines{"items different 900 version", "items missing 901", "items extra 5000"});
      CHECK(lines_of(report_of(trial, 0)).empty());
    }
    CHECK(process->stop(SIGTERM).code == 0);
    trial.once();
    replica.require_equal();
  });
}

TEST_CASE("a row that comes back under the same stamp whenever a scan looks raises no alarm", "[verify]") {
  Host& host = shared_host("mariadb");
  AnyTrial trial(host, "timestamp", "[pipeline.timestamp]\nhard_deletes = true\nsweep_interval = '1h'");
  const Replica replica(trial, host);
  trial.create_items(2);
  trial.begin();
  const std::string stamp = trial.value("SELECT updated_at FROM items WHERE id = 2");
  trial.sql("DELETE FROM items WHERE id = 2");

  harness::Proxy for_scans(port_of(host));
  harness::Proxy for_lookups(for_scans.port());
  trial.url = through(trial.url, host, for_lookups.port()) + "?ssl-mode=disabled";
  // The stamp's second is taken to begin with the first lookup.
  std::atomic<Deadline> second_ends = Deadline::max();
  for_lookups.before("WHERE `id` = 2", [&, session = std::shared_ptr(host.session(trial.db()))] {
    second_ends = std::min(second_ends.load(), Clock::now() + std::chrono::seconds(1));
    session->query("DELETE FROM items WHERE id = 2");
  });
  for_scans.before("FORCE INDEX (`PRIMARY`)", [&, session = std::shared_ptr(host.session(trial.db())),
                                               is_first_pass = true]() mutable {
    if (std::exchange(is_first_pass, false)) return;
    session->query(fmt::format("INSERT IGNORE INTO items VALUES (2, 0, NULL, '{}' + INTERVAL {:d} SECOND)", stamp,
                               Clock::now() >= second_ends.load()));
  });
  CHECK(lines_of(report_of(trial, 0)).empty());
  CHECK(second_ends.load() != Deadline::max());
}

TEST_CASE("a stopped sink is judged by the rows that it has had every change of", "[verify]") {
  on_each({"mariadb", "postgres"}, {"log", "trigger", "timestamp"}, [](AnyTrial& trial) {
    const Replica replica(trial, trial.host());
    trial.create_items(10);
    trial.begin();
    const std::string position = trial.status("/position");
    trial.sql(trial.bump("id <= 3") + trial.insert(11));
    CHECK(verdict_of(report_of(trial, 0), "items", "pending") == 4);
    replica.sql("UPDATE items SET note = 'damaged' WHERE id = 9;");
    CHECK(lines_of(report_of(trial, 1)) == Lines{"items different 9 note"});
    CHECK(trial.status("/position") == position);
    CHECK(replica.value("SELECT sum(version) FROM items") == "0");

    CHECK(verdict_of(report_of(trial, 0, {"--repair"}), "items", "pending") == 0);
    replica.require_equal();
  });
}

TEST_CASE("a table is not judged while a change to all of it is on its way", "[verify]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, trial.host());
  trial.create_items(3, "altered");
  trial.create_items(3, "emptied");
  trial.create_items(3, "wanted");
  trial.create_items(3, "dropped");
  CHECK_THAT(trial.expect(2, "verify").err, Contains("run the pipeline first"));
  trial.begin();
  trial.sql(
      "ALTER TABLE altered ADD more INT; TRUNCATE emptied; DROP TABLE dropped; CREATE TABLE young (id INT PRIMARY "
      "KEY);");
  trial.expect(0, "snapshot", {"wanted"});
  const nlohmann::json report = report_of(trial, 4);
  for (const char* const table : {"altered", "emptied", "dropped", "wanted", "young"})
    CHECK(verdict_of(report, table, "outcome") == "postponed");
  trial.once();
  report_of(trial, 0);
}

TEST_CASE("a verification tells of the error that has stopped a sink", "[verify]") {
  AnyTrial trial(shared_host("mariadb"), "log", "on_unlogged_change = 'stop'");
  trial.create_items(3);
  trial.create_items(3, "other");
  trial.begin();
  CHECK_THAT(trial.expect(0, "verify").err, !Contains("its last run has failed"));
  trial.sql("SET binlog_format = STATEMENT; UPDATE other SET version = 1");
  trial.once(3);
  CHECK_THAT(trial.expect(0, "verify", {"items"}).err, Contains("its last run has failed") && Contains("other"));
}

TEST_CASE("rows that are marked as deleted are not missing", "[verify]") {
  AnyTrial trial(shared_host("sqlite"), "timestamp",
                 "[pipeline.timestamp]\nsoft_delete = 'note'\n[pipeline.table.items]\nexclude_columns = ['note']");
  const Replica replica(trial, trial.host());
  trial.create_items(600);
  trial.sql("UPDATE items SET note = 'gone' WHERE id <= 500;");
  trial.begin();
  CHECK(verdict_of(report_of(trial, 0), "items", "source_rows") == 100);
  // Without the sweep, nothing else sees this.
  trial.sql("DELETE FROM items WHERE id = 600;");
  CHECK(lines_of(report_of(trial, 0, {"--repair"})) == Lines{"items extra 600"});
  CHECK(replica.value("SELECT count(*) FROM items") == "99");
}

TEST_CASE("a repair makes up for a cascade, and clears the drift", "[verify]") {
  const bool is_running = GENERATE(false, true);
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, trial.host());
  // The errands then go through a server.
  if (is_running) trial.top = fmt::format("state = '{}'\n", trial.host().owner_url(trial.host().create_database()));
  create_cascade(trial);
  trial.begin();
  const std::unique_ptr<Process> process = is_running ? trial.start_running() : nullptr;
  for (const int parent : {1, 2}) {
    trial.sql(fmt::format("DELETE FROM parent WHERE id = {};", parent));
    if (!is_running) trial.once();
    REQUIRE(eventually([&] { return trial.status("/tables/0/drift") != "null"; }));
    const std::string drift = trial.status("/tables/0/drift");
    CHECK(lines_of(report_of(trial, 1)) == Lines{fmt::format("child extra {}0", parent)});
    CHECK(trial.status("/tables/0/drift") == drift);
    report_of(trial, 0, {"--repair"});
    CHECK(trial.status("/tables/0/drift") == "null");
    replica.require_equal();
  }
}

TEST_CASE("without a key, a pending change hides only its own row, and the drift stays", "[verify]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, trial.host());
  trial.sql(
      "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child (p INT, FOREIGN KEY (p) REFERENCES parent (id) ON "
      "DELETE CASCADE); INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1), (1);");
  trial.begin();
  trial.sql("DELETE FROM parent;");
  trial.once();
  trial.sql("INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);");
  CHECK(verdict_of(report_of(trial, 0), "child", "pending") == 1);
  CHECK(trial.status("/tables/0/drift") != "null");
  replica.sql("INSERT INTO child VALUES (1), (1);");
  CHECK(lines_of(report_of(trial, 1)) == Lines{"child extra 1 x2"});
}

TEST_CASE("a drift that comes during a verification outlasts it", "[verify]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, trial.host());
  create_cascade(trial);
  trial.create_items(1, "last");
  trial.begin();
  const std::unique_ptr<Process> process = trial.start_running();
  trial.sql("INSERT INTO parent VALUES (4); DELETE FROM parent WHERE id = 4;");
  REQUIRE(eventually([&] { return trial.status("/tables/0/drift") != "null"; }));

  // It finds the children equal, and is then held up.
  const auto holder = trial.host().session(replica.db());
  holder->query("LOCK TABLES last WRITE");
  const std::unique_ptr<Process> verification = start_tailrace({"verify", trial.config(), "child", "last"});
  REQUIRE(eventually([&] {
    return trial.value("SELECT count(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock%'") != "0";
  }));
  CHECK_THAT(trial.status("/tables/0/drift"), Contains("a verification began"));
  trial.sql("DELETE FROM parent WHERE id = 1;");
  REQUIRE(eventually([&] { return replica.value("SELECT count(*) FROM parent") == "2"; }));
  holder->query("UNLOCK TABLES");
  CHECK(verification->wait().code == 0);
  CHECK(trial.status("/tables/0/drift") != "null");
}

TEST_CASE("a schedule verifies and repairs within the run, and has a metric", "[verify]") {
  AnyTrial trial(shared_host("postgres"), "log");
  const Replica replica(trial, trial.host());
  trial.create_items(10);
  trial.begin();
  replica.sql("UPDATE items SET note = 'private' WHERE id = 3;");
  const auto run_until = [&](const std::string& keys, const std::string& metric) {
    trial.settings = "[pipeline.verify]\nevery = '1s'\nmetrics_file = 'verify.prom'\n" + keys;
    const std::unique_ptr<Process> process = trial.start_running();
    trial.await(*process, metric, "verify.prom");
    return process->stop(SIGTERM);
  };
  const Exit found = run_until("", R"(tailrace_verify_differing_rows{pipeline="p",sink="copy"} 1)");
  CHECK(found.code == 0);
  CHECK_THAT(found.err, Contains("1 different of 10 rows") && !Contains("private"));
  CHECK_THAT(harness::read_file(trial.path("verify.prom")),
             Contains(R"(tailrace_verify_equal{pipeline="p",sink="copy"} 0)"));
  CHECK(trial.status("/verified/outcome") == R"("different")");

  run_until("repair = true", R"(tailrace_verify_equal{pipeline="p",sink="copy"} 1)");
  replica.require_equal();
}

}  // namespace tailrace::test::verify
