#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/sinks/clickhouse_support.h"

namespace tailrace::test::warehouse {
namespace {

using Catch::Contains;

std::string fact_of(const WarehouseTrial& trial, const std::string& fact, const std::string& table) {
  return trial.text(
      fmt::format("SELECT {} FROM system.tables WHERE database = '{}' AND name = '{}'", fact, trial.target(), table));
}

void follows_columns(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow(R"(
    CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b INT, c DECIMAL(5,2), d DATETIME, gone TEXT);
    INSERT INTO t VALUES (1, 1, 10, 1.5, '2026-01-02 03:04:05', 'x'), (2, 2, 20, NULL, NULL, 'y'), (3, 3, 30, 0, NULL, NULL))");
  const std::string first = fact_of(trial, "uuid", "t");
  trial.execute("ALTER TABLE @.t ADD COLUMN _tailrace_mine Int64 MATERIALIZED 7");
  trial.follow(R"(
    UPDATE t SET a = 4 WHERE id = 3; ALTER TABLE t DROP gone, CHANGE d at DATETIME, ADD e INT DEFAULT 5;
    ALTER TABLE t MODIFY a BIGINT, MODIFY c DECIMAL(30,4), MODIFY at DATETIME(3);
    INSERT INTO t VALUES (4, NULL, 40, 1.2345, '2026-01-02 03:04:05.678', 6); DELETE FROM t WHERE id = 2)");
  CHECK(fact_of(trial, "uuid", "t") == first);
  trial.follow("ALTER TABLE t CHANGE b e INT, CHANGE e b INT; UPDATE t SET b = 7 WHERE id = 1");
  trial.follow("ALTER TABLE t CHANGE id n BIGINT; INSERT INTO t (n) VALUES (5000000000); DELETE FROM t WHERE n = 3");
  trial.follow("ALTER TABLE t MODIFY a TINYINT, MODIFY b VARCHAR(5), DROP e, ADD e TEXT; UPDATE t SET e = 'new'");
  CHECK(trial.columns("t") ==
        "n Int64, a Nullable(Int8), c Nullable(Decimal(30, 4)), at Nullable(DateTime64(3, 'UTC')), "
        "b Nullable(String), e Nullable(String)");
  CHECK(trial.text("SELECT DISTINCT _tailrace_mine FROM @.t") == "7");
}

void follows_keys_and_tables(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow(R"(
    CREATE TABLE a (id INT PRIMARY KEY, v INT NOT NULL); CREATE TABLE b (id INT PRIMARY KEY, w TEXT);
    INSERT INTO a VALUES (1, 1), (2, 2), (3, 3); INSERT INTO b VALUES (1, 'b'))");
  trial.follow("ALTER TABLE a DROP PRIMARY KEY, ADD PRIMARY KEY (v, id); INSERT INTO a VALUES (1, 9)");
  CHECK(fact_of(trial, "sorting_key", "a") == "v, id");
  trial.follow(R"(
    ALTER TABLE a DROP PRIMARY KEY; INSERT INTO a VALUES (2, 2), (2, 2); DELETE FROM a WHERE id = 3;
    ALTER TABLE a ADD f INT DEFAULT 8, MODIFY v BIGINT NOT NULL; DELETE FROM a WHERE id = 2 LIMIT 2)");
  trial.follow("ALTER TABLE a ADD PRIMARY KEY (v); UPDATE a SET f = 0, v = v + 100");
  CHECK(fact_of(trial, "sorting_key", "a") == "(v)");
  trial.follow(R"(
    RENAME TABLE a TO x, b TO a, x TO b; INSERT INTO a VALUES (2, 'a'); TRUNCATE b; INSERT INTO b VALUES (5, 5, 5);
    CREATE TABLE c (id INT); INSERT INTO c VALUES (1); DROP TABLE c)");
  CHECK(trial.text("SHOW TABLES FROM " + trial.target()) == "_tailrace_positions a b");
}

void stops_at_what_cannot_be_converted(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, '12'), (2, 'secret')");
  trial.sql("SET sql_mode = ''; ALTER TABLE t MODIFY v INT");
  CHECK_THAT(trial.once(5).err, Contains("cannot hold 1 of its values") && !Contains("secret"));
  trial.expect(0, "snapshot", {"t"});
  trial.follow("INSERT INTO t VALUES (3, 3)");

  trial.execute("ALTER TABLE @.t MODIFY COLUMN v Nullable(Int8)");
  trial.sql("INSERT INTO t VALUES (4, 4)");
  CHECK_THAT(trial.once(5).err, Contains(R"("v" is Nullable(Int8), not Nullable(Int32))"));
}

void merges_unlike_shards(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host, "route = { 's*' = 'all' }\non_unfit_value = 'widen'");
  const auto after = [&](const std::string& script, const std::string& columns) {
    trial.sql(script);
    trial.once();
    return trial.text(fmt::format("SELECT right(_tailrace_origin, 2), {} FROM @.all FINAL ORDER BY ALL", columns));
  };
  CHECK(after("CREATE TABLE s1 (id INT PRIMARY KEY, v INT, d DATE); CREATE TABLE s2 LIKE s1;"
              "INSERT INTO s1 VALUES (1, 1, NULL); INSERT INTO s2 VALUES (1, 2, '2026-01-02')",
              "id, v") == "s1,1,1 s2,1,2");
  CHECK(after("ALTER TABLE s1 MODIFY v DECIMAL(12,1), ADD f INT DEFAULT 5; INSERT INTO s2 VALUES (2, -3, NULL)",
              "id, v, f") == "s1,1,1,5 s2,1,2,null s2,2,-3,null");
  CHECK(after("ALTER TABLE s2 MODIFY v DECIMAL(12,1), ADD f INT NOT NULL DEFAULT 6;"
              "ALTER TABLE s1 DROP PRIMARY KEY, ADD PRIMARY KEY (id, f); INSERT INTO s1 VALUES (1, 9, NULL, 7);"
              "UPDATE s2 SET v = 4, id = 3 WHERE id = 2; REPLACE INTO s2 VALUES (1, 8, '2026-01-02', 6)",
              "id, v, f") == "s1,1,1,5 s1,1,9,7 s2,1,8,6 s2,3,4,6");
  CHECK(after("ALTER TABLE s2 DROP PRIMARY KEY, ADD PRIMARY KEY (id, f); RENAME TABLE s1 TO s3", "id, f") ==
        "s2,1,6 s2,3,6 s3,1,5 s3,1,7");
  CHECK(fact_of(trial, "sorting_key", "all") == "_tailrace_origin, id, f");
  // The table aside is widened, and the live one is not.
  trial.sql("SET sql_log_bin = 0, sql_mode = ''; DELETE FROM s3 WHERE f = 5; UPDATE s3 SET d = '0000-00-00'");
  trial.expect(0, "snapshot", {"s3"});
  CHECK(after("DO 0", "id, d") == "s2,1,2026-01-02 s2,3,null s3,1,0000-00-00");
  CHECK(after("TRUNCATE s2", "id") == "s3,1");
}

void rereads_aside(Chdb& chdb, Host& host) {
  harness::Proxy proxy(chdb.port());
  const WarehouseTrial trial(chdb, host, "", proxy.port());
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)");
  trial.execute("ALTER TABLE @.t ADD INDEX mine v TYPE minmax");
  trial.expect(0, "snapshot", {"t"});
  std::string meanwhile;
  proxy.before("EXCHANGE", [&] { meanwhile = trial.text("SELECT id, v FROM @.t FINAL ORDER BY id"); });
  trial.follow("SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; UPDATE t SET v = 3");
  CHECK(proxy.cuts() == 0);
  CHECK(meanwhile == "1,1 2,2");
  CHECK_THAT(fact_of(trial, "create_table_query", "t"), Contains("INDEX mine"));
  trial.sql("ALTER TABLE t CHANGE id n INT");
  CHECK_THAT(trial.once().err, Contains("made anew, without the indexes"));
}

void guards_deletes(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow(R"(
    CREATE TABLE t (id INT PRIMARY KEY, at DATE NOT NULL, qty INT NOT NULL);
    INSERT INTO t VALUES (1, '2090-01-02', 5), (2, '2090-01-02', 6))");
  const std::string ttl = "ALTER TABLE @.t MODIFY TTL toDateTime(at) + INTERVAL 1 YEAR";
  trial.execute(ttl);
  trial.execute("ALTER TABLE @.t ADD CONSTRAINT some CHECK qty > 0");
  trial.sql("ALTER TABLE t ADD more INT DEFAULT 1; DELETE FROM t WHERE id = 1");
  CHECK_THAT(trial.once(5).err, Contains("CHECK _tailrace_deleted OR"));
  trial.execute("ALTER TABLE @.t DROP CONSTRAINT some, ADD CONSTRAINT other CHECK _tailrace_deleted OR (qty > 0)");
  CHECK_THAT(trial.once(5).err, Contains("WHERE NOT _tailrace_deleted"));
  trial.execute(ttl + " WHERE NOT _tailrace_deleted");
  trial.follow("DO 0");
  CHECK(trial.text("SELECT id, qty FROM @.t WHERE _tailrace_deleted") == "1,5");
  trial.follow("ALTER TABLE t ADD seen DATE");
  trial.execute(
      "ALTER TABLE @.t MODIFY TTL toDateTime(assumeNotNull(seen)) + INTERVAL 1 YEAR WHERE NOT _tailrace_deleted AND "
      "seen "
      "IS NOT NULL");
  trial.follow("UPDATE t SET qty = 7");

  trial.execute(
      "CREATE TABLE @.u AS @.t ENGINE = ReplacingMergeTree(_tailrace_version, _tailrace_deleted) PARTITION BY "
      "toYYYYMM(at) ORDER BY id");
  trial.sql("CREATE TABLE u LIKE t");
  CHECK_THAT(trial.once(5).err, Contains(R"(partitioned by "at")"));
}

void deletes_what_a_rejected_row_replaces(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host, "dead_letter = 'dead.jsonl'");
  trial.follow(R"(
    CREATE TABLE t (id INT PRIMARY KEY, d DATE, s TEXT); CREATE TABLE bag (id INT, d DATE, s TEXT);
    INSERT INTO t (id) VALUES (1), (2), (3), (4); INSERT INTO bag SELECT * FROM t)");
  for (const char* const table : {"t", "bag"}) {
    trial.execute(fmt::format("ALTER TABLE @.{} ADD CONSTRAINT few CHECK _tailrace_deleted OR id != 12", table));
    trial.execute(fmt::format(
        "CREATE MATERIALIZED VIEW @.of_{0} ENGINE = Memory AS SELECT parseDateTime(ifNull(s, '2026'), '%Y') "
        "AS y FROM @.{0}",
        table));
    trial.sql(fmt::format(R"(
      SET sql_mode = ''; UPDATE {0} SET id = 11, d = '0000-00-00' WHERE id = 1; UPDATE {0} SET id = 12 WHERE id = 2;
      UPDATE {0} SET d = '0000-00-00', s = 'secret' WHERE id = 3; DELETE FROM {0} WHERE id = 3;
      UPDATE {0} SET s = 'secret' WHERE id = 4; DELETE FROM {0} WHERE id = 4; INSERT INTO {0} (id) VALUES (5))",
                          table));
    trial.once();
    CHECK_THAT(harness::read_file(trial.path("dead.jsonl")),
               Contains(R"x(may hold values (CANNOT_PARSE_DATETIME)")x") && !Contains("fragment"));
    CHECK(trial.text(fmt::format("SELECT id FROM @.{} FINAL", table)) == "5");
  }
}

void respects_what_the_user_has_added(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)");
  trial.execute(
      "ALTER TABLE @.t ADD COLUMN a Nullable(Int32), ADD COLUMN b Nullable(Int32) DEFAULT 6, ADD COLUMN w Int8");
  trial.sql("ALTER TABLE t ADD a INT DEFAULT 5, ADD b INT DEFAULT 6; ALTER TABLE t CHANGE v w INT");
  CHECK_THAT(trial.once(5).err, Contains(R"(already has another column "a")"));
  trial.execute("ALTER TABLE @.t RENAME COLUMN a TO mine");
  trial.execute("ALTER TABLE @.t ADD COLUMN a Nullable(Int32) DEFAULT 5");
  CHECK_THAT(trial.once(5).err, Contains(R"(already has another column "w")"));
  trial.execute("ALTER TABLE @.t DROP COLUMN w, DROP COLUMN mine, COMMENT COLUMN id 'mine'");
  trial.execute("ALTER TABLE @.t RENAME COLUMN v TO w");
  trial.execute("ALTER TABLE @.t MODIFY SETTING merge_with_ttl_timeout = 77");
  trial.sql("ALTER TABLE t CHANGE id n INT");
  CHECK_THAT(trial.once().err, Contains("and comments"));
  trial.require_equal();
  CHECK_THAT(fact_of(trial, "engine_full", "t"), Contains("merge_with_ttl_timeout = 77"));

  trial.execute("ALTER TABLE @.t ADD COLUMN c Nullable(Int32) DEFAULT 7");
  trial.follow("ALTER TABLE t ADD c INT DEFAULT 7");

  trial.sql(R"(
    ALTER TABLE t ADD _row_exists INT DEFAULT 0, ADD _row_exists_ INT DEFAULT 8; ALTER TABLE t CHANGE n _tailrace_version INT;
    INSERT INTO t (_tailrace_version, _row_exists) VALUES (2, 9))");
  trial.once();
  CHECK(trial.text("SELECT _tailrace_version_, _row_exists_, _row_exists__ FROM @.t FINAL ORDER BY ALL") ==
        "1,0,8 2,9,8");
}

void shares_a_table(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host, "on_unfit_value = 'widen'");
  const std::string create = "CREATE TABLE t (id INT PRIMARY KEY, d DATE);";
  trial.follow(create + "INSERT INTO t VALUES (1, NULL)");
  Trial other(host);
  other.name = "q";
  other.sinks = trial.sinks;
  other.sql(create + "INSERT INTO t VALUES (2, NULL)");
  CHECK_THAT(other.once().err, Contains("already has rows") && Contains("the sink p/out has also written"));
  CHECK(trial.text("SELECT id FROM @.t FINAL ORDER BY id") == "1 2");
  trial.sql("SET sql_mode = ''; INSERT INTO t VALUES (3, '0000-00-00')");
  CHECK_THAT(trial.once(5).err, Contains("would lose what the sink q/out writes"));
  trial.execute("ALTER TABLE @.t MODIFY COLUMN d Nullable(String)");
  trial.once();
  trial.sql("ALTER TABLE t DROP PRIMARY KEY");
  CHECK_THAT(trial.once(5).err, Contains("would lose what the sink q/out writes"));
  CHECK(trial.text("SELECT id FROM @.t FINAL ORDER BY id") == "1 2 3");
}

// Kills tailrace as it sends each of its requests in turn, of those that have `text`. The request still arrives.
void run_with_kills(const WarehouseTrial& trial, harness::Proxy& proxy, const std::string& text, int most) {
  std::atomic<int> left = 0;
  std::atomic<pid_t> victim = 0;
  proxy.before(text, [&] {
    if (--left == 0) kill(victim, SIGKILL);
  });
  int kills = 0;
  for (; kills < most; ++kills) {
    const std::unique_ptr<Process> process = start_tailrace({"run", trial.config(), "--once"});
    victim = process->pid();
    left = (kills / 2) + 1;
    const Exit exit = process->wait();
    left = 0;
    INFO(exit.err);
    if (exit.code == 0) break;
    REQUIRE(exit.code == 128 + SIGKILL);
  }
  proxy.before("never sent", [] {});
  CHECK(kills > 0);
  trial.once();
  trial.require_equal();
}

void survives_kills(Chdb& chdb, Host& host) {
  harness::Proxy proxy(chdb.port());
  const WarehouseTrial trial(chdb, host, "batch_size = 2", proxy.port());
  trial.sql(R"(
    CREATE TABLE bag (v INT, w TEXT); INSERT INTO bag VALUES (1, 'a'), (1, 'a'), (1, 'a'), (NULL, NULL), (2, 'b');
    CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1, 2, 3))");
  // As the URL spells it.
  const std::string insert_into_bag = "%60bag%60%20%28";
  run_with_kills(trial, proxy, insert_into_bag, 6);
  trial.sql(R"(
    BEGIN; INSERT INTO bag VALUES (1, 'a'); DELETE FROM bag WHERE v = 1 LIMIT 2; INSERT INTO bag VALUES (1, 'a'), (2, 'b');
    UPDATE bag SET v = 1, w = 'a' WHERE v = 2 LIMIT 1; DELETE FROM bag WHERE v IS NULL; INSERT INTO bag VALUES (NULL, NULL);
    DELETE FROM bag WHERE v = 1 LIMIT 1; INSERT INTO bag VALUES (1, 'a'); COMMIT)");
  run_with_kills(trial, proxy, insert_into_bag, 12);
  trial.sql(R"(
    ALTER TABLE t CHANGE a b INT, CHANGE b a INT; INSERT INTO t VALUES (2, 4, 5); ALTER TABLE t CHANGE id n INT;
    RENAME TABLE t TO x, bag TO t, x TO bag; DELETE FROM t WHERE v = 1 LIMIT 1; ALTER TABLE bag ADD c INT DEFAULT 1)");
  run_with_kills(trial, proxy, " TABLE", 12);
  CHECK(trial.text("SHOW TABLES FROM " + trial.target()) == "_tailrace_positions bag t");
}

void keeps_versions_rising(Chdb& chdb, Host& host) {
  WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)");
  trial.settings = "strategy = 'trigger'";
  trial.sql("UPDATE t SET v = 1");
  trial.expect(0, "handover");
  trial.follow("UPDATE t SET v = 2; DELETE FROM t WHERE id = 2");
  trial.settings = "";
  trial.expect(0, "handover");
  trial.follow("UPDATE t SET v = 3; INSERT INTO t VALUES (2, 3)");
}

void waits_for_merges(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  trial.execute("ALTER TABLE @.t MODIFY SETTING parts_to_throw_insert = 1, parts_to_delay_insert = 1");
  trial.sql("INSERT INTO t VALUES (2)");
  const std::unique_ptr<Process> process = trial.start();
  REQUIRE(eventually([&] { return !process->is_running() || contains(process->err(), "TOO_MANY_PARTS"); }));
  trial.execute("ALTER TABLE @.t RESET SETTING parts_to_throw_insert, parts_to_delay_insert");
  REQUIRE(eventually([&] { return !process->is_running() || trial.text("SELECT count() FROM @.t FINAL") == "2"; }));
  CHECK(process->stop(SIGTERM).code == 0);
}

void warns_of_a_missing_row(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE bag (n INT); INSERT INTO bag VALUES (1), (2)");
  trial.sql("UPDATE bag SET n = 3 WHERE n = 1");
  CHECK_THAT(trial.once().err, !Contains("is not in the target"));
  trial.execute("TRUNCATE TABLE @.bag");
  trial.sql("DELETE FROM bag WHERE n = 2");
  CHECK_THAT(trial.once().err, Contains("bag has changed or deleted is not in the target"));
}

void leaves_a_later_format_alone(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  trial.execute(
      "INSERT INTO @._tailrace_positions SELECT * REPLACE (concat('2', substring(text, 2)) AS text, version + 1 AS "
      "version) FROM @._tailrace_positions FINAL WHERE name = 'p:head'");
  const std::string positions = "SELECT name, version FROM @._tailrace_positions FINAL ORDER BY name";
  const std::string before = trial.text(positions);
  CHECK_THAT(trial.once(2).err, Contains("the later tailrace that"));
  CHECK(trial.text(positions) == before);
}

void yields_to_a_later_holder(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.follow("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
  trial.sql("INSERT INTO t VALUES (2)");
  const std::unique_ptr<Process> first = trial.start();
  REQUIRE(eventually([&] { return !first->is_running() || trial.text("SELECT count() FROM @.t FINAL") == "2"; }));
  // It has other state, and so only the position in ClickHouse to go on from.
  Trial other(host);
  other.url = trial.url;
  other.sinks = trial.sinks;
  CHECK_THAT(other.once().err, !Contains("already has rows"));
  trial.sql("INSERT INTO t VALUES (3)");
  const Exit exit = first->wait();
  CHECK(exit.code == 2);
  CHECK_THAT(exit.err, Contains("taken over"));
  other.once();
  trial.require_equal();
}

void runs_the_example(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host);
  trial.sql(R"(
    CREATE TABLE customers (id INT PRIMARY KEY, password_hash TEXT); INSERT INTO customers VALUES (1, 'x');
    CREATE TABLE orders_1 (id INT PRIMARY KEY); CREATE TABLE orders_2 LIKE orders_1;
    INSERT INTO orders_1 VALUES (1); INSERT INTO orders_2 VALUES (1))");
  std::filesystem::copy(TAILRACE_TESTS_DIR "/../examples/warehouse.toml", trial.path("warehouse.toml"));
  const Words variables = {"SHOP_URL=" + trial.url, "CLICKHOUSE_PASSWORD=unchecked",
                           fmt::format("CLICKHOUSE_URL=http://127.0.0.1:{}/{}", chdb.port(), trial.target())};
  for (const Words& command :
       {Words{"check", trial.path("warehouse.toml")}, Words{"run", trial.path("warehouse.toml"), "--once"}}) {
    const Exit exit = start_tailrace(command, {.environment = variables})->wait();
    INFO(exit.out << exit.err);
    REQUIRE(exit.code == 0);
  }
  CHECK(trial.columns("customers") == "id Int32");
  CHECK(trial.text("SELECT count() FROM @.orders FINAL") == "2");
}

void checks_the_target(Chdb& chdb, Host& host) {
  const WarehouseTrial trial(chdb, host, fmt::format("route = {{ long = '{}' }}", std::string(70, '-')));
  trial.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE `long` (id INT PRIMARY KEY)");
  trial.execute("CREATE DATABASE " + trial.target());
  trial.execute("CREATE TABLE @.t (id Int32) ENGINE = MergeTree ORDER BY id");
  const Exit exit = trial.expect(2, "check");
  CHECK_THAT(exit.out + exit.err, Contains("is no ReplacingMergeTree") && Contains("cannot store a table named"));
  CHECK(trial.text("SHOW TABLES FROM " + trial.target()) == "t");
}

}  // namespace

TEST_CASE("ClickHouse's tables follow the source's DDL", "[clickhouse][ddl][long]") {
  if (!Chdb::is_installed() || !is_installed("mariadb")) return;
  Chdb chdb;
  for (const auto test : {follows_columns, follows_keys_and_tables, stops_at_what_cannot_be_converted,
                          merges_unlike_shards, rereads_aside, guards_deletes, deletes_what_a_rejected_row_replaces,
                          respects_what_the_user_has_added, shares_a_table})
    test(chdb, shared_host("mariadb"));
}

TEST_CASE("the clickhouse sink goes on after kills, handovers and refusals", "[clickhouse][faults]") {
  if (!Chdb::is_installed() || !is_installed("mariadb") || !is_installed("postgres")) return;
  Chdb chdb;
  for (const auto test : {runs_the_example, checks_the_target, waits_for_merges, yields_to_a_later_holder,
                          survives_kills, warns_of_a_missing_row, leaves_a_later_format_alone})
    test(chdb, shared_host("mariadb"));
  keeps_versions_rising(chdb, shared_host("postgres"));
}

}  // namespace tailrace::test::warehouse
