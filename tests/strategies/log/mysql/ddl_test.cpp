#include <fmt/core.h>

#include <catch2/catch.hpp>

#include <tuple>

#include "core/text.h"
#include "tests/support/trial.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

constexpr const char* create_t = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 1, 2);";

}  // namespace

TEST_CASE("a ddl event describes a table before its first row", "[ddl]") {
  on_servers({"mysql84"}, [](Server& server) {
    Trial trial(server, "[pipeline.table.'t*']\nexclude_columns = ['CARD']");
    trial.sql(
        "CREATE TABLE t (card TEXT, qty INT UNSIGNED, id DECIMAL(5,1), PRIMARY KEY (id)); INSERT INTO t VALUES "
        "('4111', 1, 1)");
    trial.once();
    trial.sql("UPDATE t SET card = '4222', qty = 2");
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "ddl r snapshot_end u");
    CHECK_THAT(events[0].line,
               Catch::EndsWith(R"x("sql":null,"schema":{"key":["id"],"columns":[)x"
                               R"x({"name":"qty","type":"int unsigned","kind":"integer","nullable":true},)x"
                               R"x({"name":"id","type":"decimal(5,1)","kind":"decimal","nullable":false}]}})x"));
    CHECK(events[1].after + events[3].before + events[3].after ==
          R"({"qty":1,"id":"1.0"}{"qty":1,"id":"1.0"}{"qty":2,"id":"1.0"})");

    trial.settings = "[pipeline.table.t]\ninclude_columns = ['id']";
    trial.sql("DELETE FROM t");
    trial.once();
    const Events narrowed = trial.new_events();
    REQUIRE(ops_of(narrowed) == "ddl d");
    CHECK(narrowed[1].before == R"({"id":"1.0"})");
  });
}

TEST_CASE("DDL that cannot be followed stops the pipeline after the rows before it", "[ddl]") {
  const std::string ddl = GENERATE("ALTER TABLE t MODIFY a INT AFTER b", "ALTER TABLE t MODIFY a INT UNSIGNED",
                                   "ALTER TABLE t DROP PRIMARY KEY",
                                   "USE mysql; /* x */ ALTER /*!50000 TABLE */ {db}.`t` ADD INDEX (a), CHANGE b c INT",
                                   "CREATE TABLE {other}.u LIKE t; RENAME TABLE t TO {other}.old, {other}.u TO t");
  on_servers(resuming_kinds(), [&](Server& server) {
    Trial trial(server, "on_unlogged_change = 'reread'");
    trial.sql(create_t);
    trial.once();
    std::ignore = trial.new_events();
    trial.sql("INSERT INTO t VALUES (2, -3, 4); UPDATE t SET a = 3 WHERE id = 2");
    trial.sql(fmt::format(fmt::runtime(ddl), fmt::arg("db", trial.db()), fmt::arg("other", server.create_database())));
    trial.sql("INSERT INTO t VALUES (3, 5, 6)");
    CHECK_THAT(trial.once(3).err, Contains("cannot follow") && Contains("tailrace snapshot"));
    trial.once(3);
    const Events before = trial.new_events();
    REQUIRE(ops_of(before) == "c u");
    CHECK(before[0].after == R"({"id":2,"a":-3,"b":4})");

    trial.expect(0, "snapshot", {"t"});
    trial.once();
    trial.sql("INSERT INTO t VALUES (4, 7, 8)");
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("statements about other tables, and those that change no row, pass", "[ddl]") {
  on_servers(all_kinds(), [](Server& server) {
    Trial trial(server, "tables = ['t']\non_unlogged_change = 'stop'");
    trial.sql(create_t);
    trial.once();
    std::ignore = trial.new_events();
    const std::string other = server.create_database();
    server.script(other, std::string(create_t) +
                             "ALTER TABLE t ADD c INT; TRUNCATE t; RENAME TABLE t TO u; DROP DATABASE " + other);
    trial.sql(
        R"(CREATE TABLE tt LIKE t; ALTER TABLE tt ADD t INT COMMENT 'ALTER TABLE t', ADD FOREIGN KEY (t) REFERENCES t (id);
      CREATE INDEX by_a ON t (a); ALTER TABLE t ADD KEY by_b (b), ALTER a SET DEFAULT 5, COMMENT 'x, DROP a', ALGORITHM = INPLACE;
      DROP INDEX by_a ON t; ALTER TABLE t DROP KEY by_b; ANALYZE TABLE t; OPTIMIZE TABLE t; CREATE VIEW v AS SELECT * FROM t;
      CREATE TABLE IF NOT EXISTS t (z INT); CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.b = 9;
      CREATE PROCEDURE p() DELETE FROM t; GRANT SELECT ON t TO reader; DROP TABLE tt;
      CREATE TEMPORARY TABLE t (z INT); DROP TABLE t;
      CREATE TABLE w (id INT PRIMARY KEY);
      XA START 'x'; INSERT INTO w VALUES (1); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
      INSERT INTO t (id) VALUES (2);
      SET binlog_format = STATEMENT; INSERT INTO w SELECT id + 10 FROM t; DELETE FROM w WHERE id IN (SELECT id FROM t))");
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "c");
    CHECK(events[0].after == R"({"id":2,"a":5,"b":9})");
  });
}

TEST_CASE("CREATE, TRUNCATE and DROP are followed", "[ddl]") {
  on_servers(all_kinds(), [](Server& server) {
    Trial trial(server);
    trial.once();
    trial.sql(
        "CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1); TRUNCATE TABLE u; INSERT INTO u VALUES (2);"
        "CREATE TABLE later (id INT PRIMARY KEY); ALTER TABLE later ADD v INT; INSERT INTO later VALUES (1, 2)");
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "ddl c t c ddl c");
    CHECK_THAT(json_at(events[0].line, "/sql"), Contains("CREATE TABLE u"));
    CHECK(json_at(events[2].line, "/reason") == R"("truncate")");
    trial.require_replay();

    trial.sql(
        "INSERT INTO u VALUES (3); DROP TABLE u; CREATE TABLE u (name CHAR(3) PRIMARY KEY); INSERT INTO u VALUES "
        "('new')");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "c ddl ddl c");
    trial.require_replay();
    trial.sql("DROP DATABASE " + trial.db());
    trial.once();
    CHECK(replay(trial.events()).empty());
  });
}

TEST_CASE("rows from before an ALTER are never decoded with the table as it is after", "[ddl]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server, "snapshot = 'never'\n");
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)");
    trial.settings += fmt::format("start = '{}'", server.log_end());
    trial.sql("INSERT INTO t VALUES (1, 1, 2); ALTER TABLE t MODIFY a INT AFTER b");
    CHECK_THAT(trial.once(3).err, Contains("columns are not known"));
    CHECK(trial.events().empty());
  });
}

TEST_CASE("the remedy gets past a table that was filled at its birth and changed since", "[ddl]") {
  const std::string later = GENERATE("ALTER TABLE born ADD PRIMARY KEY (id)", "DROP TABLE born");
  on_servers({"mariadb", "mysql84"}, [&](Server& server) {
    Trial trial(server);
    trial.sql(create_t);
    trial.once();
    trial.sql("CREATE TABLE born AS SELECT * FROM t;" + later);
    CHECK_THAT(trial.once(3).err, Contains(trial.db() + ".born"));
    trial.expect(0, "snapshot", {trial.db() + ".born"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("an excluded column does not leave under a new name", "[ddl]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server, "[pipeline.table.'t*']\nexclude_columns = ['b']");
    trial.sql(std::string(create_t) + "CREATE TABLE t2 LIKE t");
    trial.once();
    trial.sql("ALTER TABLE t RENAME COLUMN b TO bb");
    trial.expect(0, "snapshot", {"t"});
    CHECK_THAT(trial.once(2).err, Contains(R"(the excluded column "b" is no longer)"));
    trial.settings = "[pipeline.table.'t*']\nexclude_columns = ['b', 'bb']";
    trial.once();
    CHECK(afters_of(trial.events(), "r") == Words(2, R"({"id":1,"a":1})"));
  });
}

TEST_CASE("a cascade that is added while capturing is named", "[ddl]") {
  on_servers({"mariadb", "mysql84"}, [](Server& server) {
    Trial trial(server);
    trial.sql(std::string(create_t) + "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1)");
    const std::unique_ptr<Process> run = trial.start();
    trial.await(*run, "snapshot_end");
    trial.sql("ALTER TABLE t ADD CONSTRAINT late FOREIGN KEY (a) REFERENCES parent (id) ON DELETE CASCADE");
    CHECK(eventually([&] { return contains(run->err(), R"("late" (ON DELETE CASCADE))"); }));
  });
}

TEST_CASE("DDL that bypassed the log and does not show in the table map is caught at the start", "[ddl]") {
  on_servers({"mariadb", "mysql57"}, [](Server& server) {
    Trial trial(server);
    trial.sql(create_t);
    trial.once();
    trial.sql(
        "SET sql_log_bin = 0; ALTER TABLE t MODIFY a INT UNSIGNED; SET sql_log_bin = 1;"
        "INSERT INTO t VALUES (2, 4000000000, 4)");
    CHECK_THAT(trial.once(3).err, Contains("without a statement in the log"));
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("DDL that bypasses the log is caught by the table map", "[ddl]") {
  on_servers({"mariadb", "mysql84"}, [](Server& server) {
    Trial trial(server);
    trial.sql(create_t);
    const std::unique_ptr<Process> run = trial.start();
    trial.await(*run, "snapshot_end");
    trial.sql(
        "SET sql_log_bin = 0; ALTER TABLE t MODIFY a BIGINT; SET sql_log_bin = 1; INSERT INTO t VALUES (2, 3, 4)");
    const Exit exit = run->wait();
    CHECK(exit.code == 3);
    CHECK_THAT(exit.err, Contains("do not have the columns"));
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("DDL is read in the character set and mode of its session", "[ddl]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server, "tables = ['größe', '表']");
    trial.sql("CREATE TABLE größe (id INT PRIMARY KEY); CREATE TABLE 表 (id INT PRIMARY KEY)");
    trial.once();
    std::ignore = trial.new_events();
    const std::unique_ptr<mysql::Session> session = server.connect(trial.db());
    // The second byte of the name in sjis is a backslash.
    for (const char* sql : {"SET NAMES sjis, sql_mode = 'ANSI_QUOTES'", "TRUNCATE \"\x95\x5C\"", "SET NAMES latin1",
                            "DROP TABLE gr\xF6\xDF\x65"}) {
      session->query(sql);
    }
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "t ddl");
    CHECK(events[0].table + events[1].table == "表größe");
  });
}

TEST_CASE("a change without row events follows on_unlogged_change", "[ddl]") {
  const std::string change = GENERATE("SET binlog_format = STATEMENT; UPDATE t SET a = 4242",
                                      "SET binlog_row_image = MINIMAL; INSERT INTO t (id, a) VALUES (2, 4242)");
  on_servers({"mariadb", "mysql84"}, [&](Server& server) {
    const auto after_change = [&](const std::string& policy) {
      auto trial = std::make_unique<Trial>(server, "on_unlogged_change = '" + policy + "'");
      trial->sql(create_t);
      trial->once();
      std::ignore = trial->new_events();
      trial->sql(change);
      return trial;
    };

    const std::unique_ptr<Trial> warned = after_change("warn");
    CHECK_THAT(warned->once().err, Contains("has drifted") && !Contains("a = 4242"));
    CHECK_THAT(ops_of(warned->new_events()), Catch::EndsWith("drift"));
    CHECK(warned->status("/tables/0/drift") != "null");
    warned->expect(0, "snapshot", {"t"});
    warned->once();
    CHECK(warned->status("/tables/0/drift") == "null");

    const std::unique_ptr<Trial> reread = after_change("reread");
    reread->once();
    reread->require_replay();

    const std::unique_ptr<Trial> stopped = after_change("stop");
    stopped->once(3);
    CHECK(stopped->new_events().empty());
  });
}

TEST_CASE("a minimal update leaves columns absent, and a partial JSON one is a drift", "[ddl]") {
  on_servers({"mysql84"}, [](Server& server) {
    Trial trial(server, "snapshot = 'never'");
    trial.sql(
        "CREATE TABLE t (a INT, id INT PRIMARY KEY, j JSON); INSERT INTO t VALUES (1, 1, JSON_OBJECT('k', REPEAT('v', "
        "99), 'n', 1))");
    trial.once();
    trial.sql(
        "SET binlog_row_image = MINIMAL; UPDATE t SET a = NULL;"
        "SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET j = JSON_SET(j, '$.n', 2)");
    trial.once();
    const Events events = trial.events();
    REQUIRE(ops_of(events) == "ddl u drift");
    CHECK(events[1].key + events[1].before + events[1].after == R"({"id":1}{"id":1}{"a":null})");
  });
}

TEST_CASE("an XA transaction on a captured table stops the pipeline before its rows", "[ddl]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql(create_t);
    trial.once();
    trial.sql("XA START 'x'; INSERT INTO t VALUES (2, 2, 2); XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'");
    CHECK_THAT(trial.once(3).err, Contains("XA"));
    trial.require_replay();
  });
}

TEST_CASE("a rollback that reaches rows already handed over stops the pipeline, and the file has none", "[ddl]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server);
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE plain (id INT PRIMARY KEY) ENGINE MyISAM");
    trial.once();
    trial.sql(
        "BEGIN; INSERT INTO t VALUES (0); SAVEPOINT s; INSERT INTO t SELECT seq FROM seq_1_to_90000;"
        "INSERT INTO plain VALUES (1); ROLLBACK TO s; COMMIT");
    CHECK_THAT(trial.once(3).err, Contains("takes back rows"));
    CHECK(afters_of(trial.events(), "c").size() <= 1);
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    trial.require_replay();
  });
}

}  // namespace tailrace::test
