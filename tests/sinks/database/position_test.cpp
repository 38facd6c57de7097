// The position in the target, and pipelines that would go round.

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/sinks/database/replica.h"

namespace tailrace::test::database {
namespace {

using Catch::Contains;
namespace fs = std::filesystem;

std::string sink_to(const Trial& other, const std::string& keys = "") {
  return fmt::format("[[pipeline.sink]]\nname = 'copy'\ntype = 'database'\nurl = '{}'\n{}\n",
                     other.host().owner_url(other.db()), keys);
}

}  // namespace

TEST_CASE("the target's position holds, whatever becomes of the state", "[database]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, shared_host("sqlite"));
  const fs::path file = replica.url().substr(7);
  const auto add = [&](int n) {
    trial.sql(fmt::format("INSERT INTO log VALUES ({});", n));
    trial.once();
  };
  trial.sql("CREATE TABLE log (n INT);");
  add(1);
  fs::copy(trial.path("state"), trial.path("old state"));
  replica.sql(fmt::format("VACUUM INTO '{}'", trial.path("backup").string()));
  add(2);
  const std::string position = trial.status("/position");
  SECTION("it is lost") { fs::remove_all(trial.path("state")); }
  SECTION("it is behind") {
    fs::remove_all(trial.path("state"));
    fs::rename(trial.path("old state"), trial.path("state"));
    CHECK(trial.status("/position") == position);
  }
  SECTION("the target is restored from a backup") {
    replica.sql(fmt::format(".restore '{}'\n", trial.path("backup").string()));
  }
  SECTION("the target is lost") {
    fs::remove(file);
    CHECK_THAT(trial.once(3).err, Contains("holds no position") && Contains("reset"));
    trial.expect(0, "position", {"reset"});
  }
  SECTION("the position is set") {
    trial.sql("INSERT INTO log VALUES (99);");
    trial.expect(0, "position", {"set", "now"});
  }
  SECTION("the position is reset") { trial.expect(0, "position", {"reset"}); }
  add(3);
  CHECK(replica.rows("SELECT n FROM log ORDER BY n") == "1;2;3");
  trial.expect(0, "position", {"drop", "--sink", "copy"});
  CHECK(replica.rows("SELECT piece FROM _tailrace_sink_positions") == "owner");
}

TEST_CASE("a partial update of a row that the target lacks gets a warning", "[database]") {
  const auto [before, after] = GENERATE(table<std::string, std::string>(
      {{"", ""}, {"ALTER TABLE t ADD c INT;", ""}, {"", "ALTER TABLE t ADD c INT;"}, {"", "RENAME TABLE t TO u;"}}));
  INFO(before << after);
  const std::string name = after.starts_with("RENAME") ? "u" : "t";
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, shared_host("sqlite"));
  trial.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 1, 1), (2, 2, 2);");
  trial.once();
  replica.sql("DELETE FROM t WHERE id = 2");
  trial.sql("SET binlog_row_image = MINIMAL; UPDATE t SET a = 5 WHERE id = 1;");
  CHECK_THAT(trial.once().err, !Contains("is not in the target"));
  trial.sql(before + "SET binlog_row_image = MINIMAL; UPDATE t SET a = 6 WHERE id = 2;" + after);
  // The update may reach the target under either name.
  const auto names = [](const std::string& table) {
    return Contains("." + table + " has changed or deleted is not in");
  };
  CHECK_THAT(trial.once().err, names("t") || names(name));
  trial.expect(0, "snapshot", {name});
  trial.once();
  CHECK(replica.rows("SELECT id, a, b FROM " + name + " ORDER BY id") == "1,5,1;2,6,2");
}

TEST_CASE("a handover goes on from the target's position", "[database][handover]") {
  AnyTrial trial(shared_host("mariadb"), "trigger");
  const Replica replica(trial, trial.host());
  trial.sql("CREATE TABLE log (n INT);");
  trial.begin();
  const Writers::Write insert = [](sql::Session& session, std::mt19937&) {
    session.query("INSERT INTO log SELECT SLEEP(0.002)");
  };
  {
    const Writers writers(trial.host(), trial.db(), 1, insert);
    const std::unique_ptr<Process> process = trial.start();
    REQUIRE(eventually([&] { return replica.value("SELECT count(*) > 50 FROM log") == "1"; }));
    process->stop(SIGKILL);
    writers.await_writes(20);
    trial.settings = "strategy = 'log'\n";
    trial.host().script("mysql", "GRANT REPLICATION SLAVE ON *.* TO owner;");
    trial.expect(0, "handover");
    trial.host().script("mysql", "REVOKE REPLICATION SLAVE ON *.* FROM owner;");
    writers.await_writes(20);
  }
  trial.url = trial.host().reader_url(trial.db());
  trial.once();
  replica.require_equal();
}

TEST_CASE("of two processes with one target, the earlier gives way", "[database]") {
  on_hosts(dialects(), [](Host& host) {
    AnyTrial trial(shared_host("mariadb"), "log");
    const Replica replica(trial, host);
    trial.sql("CREATE TABLE log (n INT); INSERT INTO log VALUES (1);");
    trial.once();
    const std::unique_ptr<Process> first = trial.start();
    trial.sql("INSERT INTO log VALUES (2);");
    REQUIRE(eventually([&] { return replica.value("SELECT count(*) FROM log") == "2"; }));
    trial.top = "state = 'other'\n";
    trial.once();
    trial.sql("INSERT INTO log VALUES (3);");
    const Exit exit = first->wait();
    CHECK(exit.code == 2);
    CHECK_THAT(exit.err, Contains("another process has taken over"));
    trial.once();
    CHECK(replica.rows("SELECT n FROM log ORDER BY n") == "1;2;3");
  });
}

TEST_CASE("a pipeline that would feed its own tables is refused", "[database][loops]") {
  on_hosts(dialects(), [](Host& host) {
    AnyTrial trial(host, "trigger");
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1);");
    trial.expect(0, "install");
    trial.sinks = sink_to(trial, "route = 'copy_{table}'");
    // The address is spelled another way.
    const std::size_t host_at = trial.sinks.find("127.0.0.1");
    if (host_at != std::string::npos) trial.sinks.replace(host_at, 9, "localhost");
    const Exit check = trial.expect(2, "check");
    CHECK_THAT(check.out + check.err, Contains("own captured tables"));
    CHECK_THAT(trial.once(2).err, Contains("own captured tables"));
    trial.settings += "tables = ['t']\n";
    trial.expect(0, "check");
    trial.once();
    CHECK(trial.value("SELECT id FROM copy_t") == "1");
  });
}

TEST_CASE("two log pipelines that replicate towards each other do not loop", "[database][loops][long]") {
  const auto [one, other] = GENERATE(table<std::string, std::string>(
      {{"mysql84", "mysql84"}, {"mariadb", "mysql57"}, {"postgres", "postgres"}, {"postgres", "mariadb"}}));
  if (!is_installed(one) || !is_installed(other)) return;
  INFO(one << " and " << other);
  AnyTrial a(shared_host(one), "log");
  AnyTrial b(shared_host(other), "log");
  a.sinks = sink_to(b);
  b.sinks = sink_to(a) + file_sink("events");
  b.name = "back";
  for (const AnyTrial* const side : {&a, &b}) {
    side->sql(fmt::format("CREATE TABLE log (n INT); CREATE TABLE t (id INT PRIMARY KEY, v INT); {}",
                          side->host().is_postgres() ? "ALTER TABLE log REPLICA IDENTITY FULL;" : ""));
  }
  a.begin();
  b.begin();
  const auto settle = [&] {
    for (const AnyTrial* const side : {&a, &b, &a, &b}) side->once();
  };
  a.sql("INSERT INTO log VALUES (1); INSERT INTO t VALUES (1, 1);");
  b.sql("INSERT INTO log VALUES (20);");
  a.once();
  a.sql("UPDATE t SET v = 2;");
  settle();
  a.sql("ALTER TABLE t ADD w INT DEFAULT 7; UPDATE t SET w = 8; INSERT INTO t VALUES (2, 0, 1);");
  settle();
  const std::string commits = "SELECT body FROM _tailrace_sink_positions WHERE piece = 'p:head'";
  const std::string before = a.value(commits) + b.value(commits);
  settle();
  CHECK(a.value(commits) + b.value(commits) == before);
  for (const AnyTrial* const side : {&a, &b}) {
    CHECK(side->value("SELECT sum(n) FROM log") == "21");
    CHECK(side->value("SELECT sum(v) * 100 + sum(w) FROM t") == "209");
  }
  // Other sinks get every change.
  b.require_replay();
}

TEST_CASE("a table's copy is not sent back over it", "[database][loops]") {
  AnyTrial a(shared_host("postgres"), "log");
  AnyTrial b(a.host(), "log");
  a.sinks = sink_to(b);
  b.sinks = sink_to(a, "snapshot = 'never'");
  b.name = "back";
  a.sql("CREATE TABLE first (id int PRIMARY KEY, email text);");
  a.begin();
  b.begin();
  a.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2);");
  a.begin();
  a.sql("UPDATE t SET v = 9 WHERE id = 1; DELETE FROM t WHERE id = 2;");
  CHECK_THAT(b.begin().err, Contains("are not sent back"));
  b.sql("INSERT INTO t VALUES (3, 3);");
  b.once();
  a.once();
  for (const AnyTrial* const side : {&a, &b})
    CHECK(side->value("SELECT string_agg(v::text, ' ' ORDER BY id) FROM t") == "9 3");
  a.expect(0, "snapshot", {"t"});
  CHECK_THAT(a.once().err, Contains("replicated both ways"));

  a.settings += "[pipeline.table.first]\nmask = { email = 'redact' }\n";
  a.sql("INSERT INTO first VALUES (1, 'real');");
  a.once();
  b.sql("UPDATE first SET id = 2;");
  CHECK_THAT(b.once(2).err, Contains("masked copy"));
  CHECK(a.value("SELECT email FROM first") == "real");
}

TEST_CASE("changes pass along a chain of replicas on one server", "[database][loops]") {
  AnyTrial a(shared_host("mariadb"), "log");
  AnyTrial b(a.host(), "log");
  a.sinks = sink_to(b);
  const Replica c(b, a.host());
  a.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT);");
  for (const char* const change :
       {"INSERT INTO t VALUES (1, 1);", "ALTER TABLE t ADD w INT DEFAULT 3; UPDATE t SET v = 2;"}) {
    a.sql(change);
    a.once();
    b.once();
  }
  CHECK(c.rows("SELECT * FROM t") == "1,2,3");
}

TEST_CASE("check names the rights that the sink's account lacks", "[database]") {
  on_hosts({"mariadb", "mysql84", "postgres"}, [](Host& host) {
    AnyTrial trial(shared_host("mariadb"), "log");
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY);");
    const Replica replica(trial, host);
    trial.expect(0, "check");
    CHECK(replica.tables(true).empty());
    trial.sinks.replace(trial.sinks.find("//owner"), 7, "//reader");
    const Exit check = trial.expect(2, "check");
    CHECK_THAT(check.out + check.err, Contains("GRANT") && Contains("CREATE"));
  });
}

TEST_CASE("the example of a replica runs", "[database][examples]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, shared_host("postgres"));
  trial.sql("CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (4);");
  fs::copy(TAILRACE_TESTS_DIR "/../examples/replica.toml", trial.path("replica.toml"));
  const Exit exit = start_tailrace({"run", trial.path("replica.toml"), "--once"},
                                   {.environment = {"SOURCE_URL=" + trial.url, "REPLICA_URL=" + replica.url()}})
                        ->wait();
  INFO(exit.err);
  REQUIRE(exit.code == 0);
  CHECK(replica.rows("SELECT id FROM orders") == "4");
}

}  // namespace tailrace::test::database
