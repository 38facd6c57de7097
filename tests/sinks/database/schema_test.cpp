// Changes to tables: following them, keeping what is dropped, merged shards, rereads, and targets that drift.

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/sinks/database/replica.h"

namespace tailrace::test::database {
namespace {

using Catch::Contains;

constexpr const char* two_rows =
    "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 10, 11), (2, 20, 21);";

// From MariaDB's log to each dialect.
void on_targets(const std::string& keys, const std::function<void(AnyTrial&, const Replica&)>& test,
                const std::string& settings = "") {
  on_hosts(dialects(), [&](Host& host) {
    AnyTrial trial(shared_host("mariadb"), "log", settings);
    test(trial, Replica(trial, host, keys));
  });
}

void deliver(const Trial& trial, const std::string& script) {
  trial.sql(script);
  trial.once();
}

std::string for_shards(int first, int last, const std::string& script) {
  std::string all;
  for (int shard = first; shard <= last; ++shard) all += fmt::format(fmt::runtime(script), shard);
  return all;
}

}  // namespace

TEST_CASE("a replica follows changes to columns, keys and tables", "[database]") {
  on_targets("", [](AnyTrial& trial, const Replica& replica) {
    deliver(trial, two_rows);
    deliver(trial,
            "UPDATE t SET a = 12 WHERE id = 1; ALTER TABLE t CHANGE a b INT, CHANGE b a INT;"
            "ALTER TABLE t ADD c VARCHAR(9) DEFAULT 'it''s', ADD d TEXT DEFAULT 'long', MODIFY a BIGINT;"
            "INSERT INTO t VALUES (3, 30, 5000000000, NULL, NULL);");
    CHECK(replica.rows("SELECT id, a, b, c, d FROM t ORDER BY id") ==
          "1,11,12,it's,long;2,21,20,it's,long;3,5000000000,30,,");
    deliver(trial,
            "ALTER TABLE t DROP c, DROP d, ADD c INT DEFAULT 4; ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (b), "
            "MODIFY id INT NULL; UPDATE t SET id = NULL; RENAME TABLE t TO u; CREATE TABLE t (n INT); INSERT INTO t "
            "VALUES (1), (1); CREATE TABLE gone (n INT); INSERT INTO gone VALUES (1); DROP TABLE gone;");
    CHECK(replica.tables() == "t u");
    CHECK(replica.columns("u") == "a b c id");
    CHECK(replica.rows("SELECT id, b, c FROM u ORDER BY b") == ",12,4;,20,4;,30,4");
    CHECK(replica.rows("SELECT n FROM t") == "1;1");
    CHECK_THROWS(replica.sql("INSERT INTO u (b) VALUES (12);"));
    CHECK(replica.tables(true) == "_tailrace_sink_positions");
    CHECK(replica.value("SELECT count(*) FROM _tailrace_sink_positions WHERE piece LIKE 'j:%'") == "0");
  });
}

TEST_CASE("changes that rewrite values or keys end in a reread", "[database]") {
  on_targets(
      "",
      [](AnyTrial& trial, const Replica& replica) {
        deliver(trial, "CREATE TABLE t (v VARCHAR(9), w INT); INSERT INTO t VALUES ('x', 1), ('7', 2);");
        deliver(trial, "SET sql_mode = ''; ALTER TABLE t MODIFY v INT, ADD id INT AUTO_INCREMENT PRIMARY KEY;");
        CHECK(replica.rows("SELECT id, v, w FROM t ORDER BY id") == "1,0,1;2,7,2");
        CHECK_THROWS(replica.sql("INSERT INTO t (id) VALUES (1);"));
      },
      "on_unlogged_change = 'reread'");
}

TEST_CASE("on_drop keeps dropped columns and tables", "[database]") {
  on_targets("on_drop = 'keep'", [](AnyTrial& trial, const Replica& replica) {
    deliver(trial, two_rows);
    deliver(trial, "ALTER TABLE t DROP b; UPDATE t SET a = 0; INSERT INTO t VALUES (3, 3);");
    CHECK(replica.rows("SELECT id, a, b FROM t ORDER BY id") == "1,0,11;2,0,21;3,3,");
    deliver(trial, "ALTER TABLE t ADD b VARCHAR(3) DEFAULT 'new'; DROP TABLE t;");
    CHECK(replica.rows("SELECT b, b_dropped_1 FROM t WHERE id = 1") == "new,11");
    deliver(trial, "CREATE TABLE t (n INT); INSERT INTO t VALUES (5);");
    CHECK(replica.rows("SELECT * FROM t") == "5");
    CHECK(replica.value("SELECT count(*) FROM t_dropped_1") == "3");
  });
}

TEST_CASE("a table that leaves the config keeps its copy", "[database]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, shared_host("sqlite"));
  deliver(trial, std::string(two_rows) + "CREATE TABLE other (n INT);");
  trial.settings += "tables = ['other']\n";
  deliver(trial, "INSERT INTO other VALUES (1);");
  CHECK(replica.value("SELECT count(*) FROM t") == "2");
}

TEST_CASE("the same ALTER from 200 shards is applied once", "[database][shards]") {
  on_servers({"mysql84"}, [](Server& server) {
    AnyTrial trial(shared_host("mariadb"), "log");
    const Replica replica(trial, server, "route = { 'orders_*' = 'orders' }");
    deliver(trial,
            for_shards(1, 200,
                       "CREATE TABLE orders_{0} (id INT PRIMARY KEY, n INT); INSERT INTO orders_{0} VALUES (1, {0});"));
    const auto alters = [&] {
      return sql::number_of(server.connect()->query("SHOW GLOBAL STATUS LIKE 'Com_alter_table'").field("Value"));
    };
    const std::int64_t before = alters();
    deliver(trial, for_shards(1, 200, "ALTER TABLE orders_{0} ADD c INT DEFAULT 7, CHANGE n m BIGINT;"));
    CHECK(alters() == before + 1);
    CHECK(replica.rows("SELECT count(*), sum(m), sum(c), count(DISTINCT _tailrace_origin) FROM orders") ==
          "200,20100,1400,200");
  });
}

TEST_CASE("merged shards may be altered, renamed and dropped one by one", "[database][shards]") {
  on_targets("route = { 's_*' = 'all_s' }", [](AnyTrial& trial, const Replica& replica) {
    const auto rows = [&](const std::string& columns) {
      return replica.rows("SELECT " + columns + " FROM all_s ORDER BY _tailrace_origin, id");
    };
    deliver(trial,
            for_shards(1, 2,
                       "CREATE TABLE s_{0} (id INT PRIMARY KEY, a INT, b INT); INSERT INTO s_{0} VALUES (1, {0}, 9);"));
    deliver(trial, "ALTER TABLE s_1 CHANGE a z INT, DROP b, ADD c INT DEFAULT 5; INSERT INTO s_2 VALUES (2, 22, 8);");
    CHECK(rows("id, z, b, c") == "1,1,,5;1,2,9,;2,22,8,");
    deliver(trial, "ALTER TABLE s_2 CHANGE a z INT, DROP b, ADD c INT DEFAULT 6;");
    CHECK(replica.columns("all_s") == "c id z");
    CHECK(rows("z, c") == "1,5;2,6;22,6");
    deliver(trial, "RENAME TABLE s_1 TO s_3; UPDATE s_3 SET z = 3;");
    CHECK(rows("_tailrace_origin, z") == fmt::format("{0}.s_2,2;{0}.s_2,22;{0}.s_3,3", trial.db()));
    deliver(trial, "RENAME TABLE s_2 TO alone; DROP TABLE s_3;");
    CHECK(rows("id").empty());
    CHECK(replica.rows("SELECT z FROM alone ORDER BY id") == "2;22");
  });
}

TEST_CASE("one shard's change leaves the values of the others alone", "[database][shards]") {
  on_targets(
      "route = { 's_*' = 'all_s' }\non_drop = 'keep'",
      [](AnyTrial& trial, const Replica& replica) {
        const auto rows = [&] { return replica.rows("SELECT p, t, c FROM all_s ORDER BY _tailrace_origin"); };
        deliver(trial, for_shards(1, 2,
                                  "CREATE TABLE s_{0} (id INT PRIMARY KEY, p DECIMAL(9,4), t VARCHAR(9), c INT);"
                                  "INSERT INTO s_{0} VALUES (1, 9.8765, 'word', 11);"));
        const std::string narrow =
            "SET sql_mode = ''; ALTER TABLE s_{0} MODIFY p DECIMAL(9,2), MODIFY t INT, DROP c; ALTER TABLE s_{0} ADD c "
            "INT;";
        deliver(trial, for_shards(1, 1, narrow));
        CHECK_THAT(rows(), Catch::Matches("9.88(00)?,0,;9.8765,word,11"));
        deliver(trial, for_shards(2, 2, narrow));
        CHECK(rows() == "9.88,0,;9.88,0,");
        replica.sql("DROP TABLE all_s;");
        trial.sql("UPDATE s_1 SET c = 1;");
        CHECK_THAT(trial.once(5).err, Contains(fmt::format("{0}.s_1 {0}.s_2 --pipeline", trial.db())));
      },
      "on_unlogged_change = 'reread'");
}

TEST_CASE("pipelines that feed one merged table leave each other's values alone", "[database][shards]") {
  AnyTrial one(shared_host("mariadb"), "log");
  AnyTrial other(one.host(), "log");
  const Replica replica(one, shared_host("sqlite"), "route = 'all_t'");
  other.sinks = one.sinks;
  other.name = "other";
  for (const AnyTrial* const trial : {&one, &other}) deliver(*trial, two_rows);
  for (const AnyTrial* const trial : {&one, &other}) deliver(*trial, "ALTER TABLE t ADD c INT DEFAULT 1;");
  one.sql("ALTER TABLE t DROP b; ALTER TABLE t ADD d INT;");
  CHECK_THAT(one.once(5).err, Contains(R"("other"."copy")") && Contains("by hand"));
  CHECK(replica.rows("SELECT sum(b), sum(c) FROM all_t") == "64,4");
  replica.sql("ALTER TABLE all_t DROP b");
  deliver(other, "ALTER TABLE t DROP b;");
  one.once();
  CHECK(replica.columns("all_t") == "a c d id");
}

TEST_CASE("a new column does not take over one of the user's own", "[database]") {
  on_targets("", [](AnyTrial& trial, const Replica& replica) {
    deliver(trial, two_rows);
    replica.sql("ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'mine';");
    trial.sql("ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'theirs';");
    CHECK_THAT(trial.once(5).err, Contains(R"(column "note" of its own)"));
    replica.sql("ALTER TABLE t RENAME COLUMN note TO mine;");
    trial.once();
    CHECK(replica.rows("SELECT note FROM t") == "theirs;theirs");
    replica.sql("ALTER TABLE t ADD early INT;");
    deliver(trial, "ALTER TABLE t ADD early INT DEFAULT 3;");
    CHECK(replica.rows("SELECT mine, early FROM t") == "mine,3;mine,3");
  });
}

TEST_CASE("a PostgreSQL target's foreign keys do not cascade a second time", "[database]") {
  AnyTrial trial(shared_host("postgres"), "log");
  const Replica replica(trial, trial.host());
  const std::string schema =
      "CREATE TABLE z (id int PRIMARY KEY);"
      "CREATE TABLE y (id int PRIMARY KEY, z int REFERENCES z ON DELETE CASCADE ON UPDATE CASCADE);"
      "CREATE TABLE x (id int PRIMARY KEY, y int REFERENCES y ON DELETE CASCADE);";
  replica.sql(schema);
  trial.sql(schema + "INSERT INTO z VALUES (1); INSERT INTO y VALUES (1, 1); INSERT INTO x VALUES (1, 1);");
  trial.begin();
  deliver(trial, "UPDATE z SET id = 3;");
  replica.require_equal();
}

TEST_CASE("two tables do not share a target by accident", "[database]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, shared_host("sqlite"), "route = { a = 'b' }");
  trial.sql("CREATE TABLE a (n INT); CREATE TABLE b (n INT);");
  const Exit check = trial.expect(2, "check");
  CHECK_THAT(check.out + check.err, Contains("would both go to b"));
  CHECK_THAT(trial.once(2).err, Contains("would both go to") && Contains("`route`"));
}

TEST_CASE("a table that is read again stays readable, with what the user has given it", "[database]") {
  on_hosts(dialects(), [](Host& host) {
    AnyTrial trial(shared_host("mariadb"), "log");
    const Replica replica(trial, host);
    trial.create_counters(30'000);
    trial.once();
    replica.sql(
        "ALTER TABLE counters ADD own INT; UPDATE counters SET own = 1, version = 99 WHERE id = 1;"
        "INSERT INTO counters VALUES (-1, 0, 0); CREATE VIEW seen AS SELECT id FROM counters;");
    trial.expect(0, "snapshot", {"counters"});
    const std::unique_ptr<Process> process = trial.start();
    std::set<std::string> counts;
    REQUIRE(eventually([&] { return *counts.insert(replica.value("SELECT count(*) FROM seen")).first == "30000"; }));
    CHECK(process->stop(SIGTERM).code == 0);
    CHECK(counts == std::set<std::string>{"30000", "30001"});
    CHECK(replica.rows("SELECT version, own FROM counters WHERE id = 1") == "0,1");
    CHECK(replica.tables(true) == "_tailrace_sink_positions");
  });
}

TEST_CASE("a target whose schema has drifted is reported", "[database]") {
  on_targets("", [](AnyTrial& trial, const Replica& replica) {
    deliver(trial, two_rows);
    replica.sql("ALTER TABLE t DROP COLUMN b;");
    trial.sql("UPDATE t SET a = 0;");
    CHECK_THAT(trial.once(5).err, Contains("has drifted") && Contains(R"(no column "b")"));
    replica.sql("ALTER TABLE t ADD b REAL;");
    CHECK_THAT(trial.once(5).err, Contains("has drifted") && Contains(R"(column "b" is)"));
    replica.sql("DROP TABLE t;");
    CHECK_THAT(trial.once(5).err, Contains("it is gone") && Contains("tailrace snapshot"));
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    CHECK(replica.rows("SELECT * FROM t ORDER BY id") == "1,0,11;2,0,21");
    replica.configure("route = 'new_{table}'");
    trial.sql("UPDATE t SET a = 1;");
    CHECK_THAT(trial.once(2).err, Contains("`route`") && Contains("has changed"));
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    CHECK(replica.rows("SELECT a FROM new_t") == "1;1");
  });
}

TEST_CASE("rows that are in the target already are not passed over in silence", "[database]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Replica replica(trial, shared_host("sqlite"));
  replica.sql(
      "CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (9); CREATE TABLE b (n INT); INSERT INTO b VALUES "
      "(1)");
  trial.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (n INT); INSERT INTO b VALUES (1);");
  CHECK_THAT(trial.once(2).err, Contains("main.a already has rows") && Contains("no key to match them by"));
  trial.expect(0, "snapshot", {"*"});
  trial.once();
  CHECK(replica.rows("SELECT id FROM a UNION ALL SELECT n FROM b") == "1");
}

TEST_CASE("a kill at any step of a change to a MySQL table repeats and loses nothing", "[database][kills]") {
  if (!is_installed("mysql84")) return;
  Host& host = shared_host("mysql84");
  AnyTrial trial(shared_host("mariadb"), "log", "on_unlogged_change = 'reread'");
  const Replica replica(trial, host);
  harness::Proxy proxy(port_of(host));
  trial.sinks = fmt::format("[[pipeline.sink]]\nname = 'copy'\ntype = 'database'\nurl = '{}?ssl-mode=disabled'\n",
                            through(replica.url(), host, proxy.port()));
  deliver(trial,
          "CREATE TABLE x (a INT, b INT, c DECIMAL(4,2)); INSERT INTO x VALUES (1, 2, 1.25); CREATE TABLE y LIKE x;");
  trial.sql(
      "INSERT INTO x VALUES (3, 4, 0); ALTER TABLE x CHANGE a b INT, CHANGE b a INT, ADD d TEXT DEFAULT 'fill';"
      "INSERT INTO x VALUES (5, 6, 0, NULL); RENAME TABLE x TO z, y TO x, z TO y; INSERT INTO x VALUES (7, 8, 0);"
      "CREATE TABLE w (prev INT, cur INT); INSERT INTO w VALUES (1, 2); ALTER TABLE w DROP prev, CHANGE cur prev INT, "
      "ADD cur INT;"
      "ALTER TABLE y MODIFY c DECIMAL(4,1); DROP TABLE x; CREATE TABLE x (n INT); INSERT INTO x VALUES (9);");
  // Each run gets a commit or two further than the last. The server still gets the one at which the run is killed, or
  // the statement that follows a step's commit has been made.
  int kills = 0;
  for (int code = -1; code != 0; ++kills) {
    REQUIRE(kills < 200);
    std::atomic<pid_t> pid = 0;
    std::atomic<int> left = 2 + (kills / 2 % 4);
    proxy.before(kills % 2 == 0 ? "COMMIT" : "SET body", [&] {
      if (--left == 0) kill(pid, SIGKILL);
    });
    const std::unique_ptr<Process> process = start_tailrace({"run", trial.config(), "--once"});
    pid = process->pid();
    const Exit exit = process->wait();
    proxy.before("", {});
    INFO(exit.err);
    code = exit.code;
    REQUIRE((code == 0 || code == 128 + SIGKILL));
  }
  CHECK(kills > 10);
  replica.require_equal();
}

TEST_CASE("a table that a killed first run has made is made anew if its source has changed since", "[database]") {
  Host& host = shared_host("mariadb");
  AnyTrial trial(host, "log");
  const Replica replica(trial, host);
  harness::Proxy proxy(port_of(host));
  trial.sinks = fmt::format("[[pipeline.sink]]\nname = 'copy'\ntype = 'database'\nurl = '{}?ssl-mode=disabled'\n",
                            through(replica.url(), host, proxy.port()));
  trial.sql("CREATE TABLE t (id INT PRIMARY KEY, telltale INT); INSERT INTO t VALUES (1, 2)");
  trial.kill_at(proxy, "`telltale`");
  REQUIRE(eventually([&] { return replica.rows("SHOW TABLES LIKE 't'") == "t"; }));
  trial.sql(GENERATE("ALTER TABLE t MODIFY telltale TEXT", "ALTER TABLE t MODIFY telltale BIGINT") +
            std::string("; UPDATE t SET telltale = 9876543210"));
  trial.once();
  replica.require_equal();
  CHECK(replica.rows("SELECT piece FROM _tailrace_sink_positions WHERE piece = 'making'").empty());
}

TEST_CASE("a table that the user makes, after the sink could not, is never dropped", "[database]") {
  Host& host = shared_host("mariadb");
  AnyTrial trial(shared_host("sqlite"), "trigger");
  const Replica replica(trial, host);
  // No column may be called so there.
  trial.sql(R"(CREATE TABLE t (id INT PRIMARY KEY, "n " INT); INSERT INTO t VALUES (1, 2))");
  CHECK_THAT(trial.expect(5, "run", {"--once", "--install"}).err, Contains("do it in the target by hand"));
  replica.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, mine INT NOT NULL)");
  CHECK(trial.command("run", {"--once"}).code != 0);
  CHECK(replica.rows("SHOW COLUMNS FROM t LIKE 'mine'").starts_with("mine"));
}

}  // namespace tailrace::test::database
