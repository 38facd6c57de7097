#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "sql/table_facts.h"
#include "strategies/timestamp/stamp_format.h"
#include "tests/harness/proxy.h"
#include "tests/support/portable.h"

namespace tailrace::test {
namespace {

using Catch::Contains;
using timestamp::Micros;
using timestamp::StampFormat;

Micros at(const char* time) { return parse_time(time).value_or(0) * 1000; }

// How many rows and index entries of the trial's tables the server has read. Its global counters would also count the
// catalog, which grows with what other tests leave behind.
std::int64_t reads(const AnyTrial& trial) {
  if (trial.host().is_postgres()) {
    // A backend reports as it ends.
    REQUIRE(eventually(
        [&] { return trial.value("SELECT count(*) FROM pg_stat_activity WHERE usename = 'owner'") == "0"; }));
    return sql::number_of(trial.value(
        "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes) FROM pg_stat_user_tables"));
  }
  if (trial.host().is_mariadb()) {
    trial.sql("SET GLOBAL userstat = ON");
    return sql::number_of(trial.value(
        "SELECT COALESCE(SUM(rows_read), 0) FROM information_schema.table_statistics WHERE table_schema = DATABASE()"));
  }
  return sql::number_of(
      trial.value("SELECT COALESCE(SUM(count_fetch), 0) FROM performance_schema.table_io_waits_summary_by_table "
                  "WHERE object_schema = DATABASE()"));
}

}  // namespace

TEST_CASE("the lowest stamp to come allows for clocks that go back and columns that cut off", "[timestamp]") {
  const auto format = [](Kind kind, const Value& sample) {
    return StampFormat::of(kind, sample, {.zone = "Europe/Berlin"}, "UTC", at("2026-12-01T00:00:00Z"))
        .value_or(StampFormat());
  };
  const StampFormat local = format(Kind::datetime, Value::null());
  // At 01:00 UTC, 03:00 becomes 02:00.
  CHECK(local.lowest(at("2026-10-25T00:50:00.7Z"), at("2026-10-25T00:55:00Z")) == at("2026-10-25T02:50:00Z"));
  CHECK(local.lowest(at("2026-10-25T00:50:00Z"), at("2026-10-25T01:10:00Z")) == at("2026-10-25T02:00:00Z"));
  CHECK(local.lowest(at("2026-10-25T00:50:00Z"), at("2027-06-01T00:00:00Z")) == at("2026-10-25T02:00:00Z"));
  CHECK(local.lowest(at("2026-03-29T00:50:00Z"), at("2026-03-29T01:10:00Z")) == at("2026-03-29T01:50:00Z"));
  CHECK(local.instant_of(local.stamp_of(Value::text("2026-10-25T02:10:00.25"))) == at("2026-10-25T00:10:00.25Z"));
  CHECK(format(Kind::date, Value::null()).lowest(at("2026-07-01T23:00:00Z"), at("2026-07-02T00:00:00Z")) ==
        at("2026-07-02T00:00:00Z"));
  for (const std::int64_t number :
       {1'790'000'000LL, 1'790'000'000'000LL, 1'790'000'000'000'000LL, 1'790'000'000'000'000'000LL}) {
    CHECK(format(Kind::integer, Value::int64(number)).stamp_of(Value::int64(number)) == 1'790'000'000'000'000);
  }
}

TEST_CASE("only a trigger that assigns the clock counts as the database's stamping", "[timestamp]") {
  CHECK(sql::sets_to_clock("BEGIN NEW.\"Updated\" := now(); RETURN NEW; END", "Updated"));
  CHECK(sql::sets_to_clock("UPDATE t SET n = 1, u = strftime('%s', 'now') WHERE id = NEW.id", "u"));
  CHECK_FALSE(sql::sets_to_clock("INSERT INTO audit VALUES (OLD.u, now())", "u"));
  CHECK_FALSE(sql::sets_to_clock("IF NEW.u = OLD.u THEN SET NEW.seen = NOW(); END IF", "u"));
  CHECK_FALSE(sql::sets_to_clock("SET NEW.u = COALESCE(NEW.u, NOW())", "u"));
}

TEST_CASE("paging goes through equal stamps by the index, and an idle run reads next to nothing", "[timestamp]") {
  on_each({"mariadb", "mysql57", "mysql84", "postgres", "sqlite"}, {"timestamp"}, [](AnyTrial& trial) {
    constexpr int rows = 30'000;
    const bool counts = !trial.host().is_sqlite();
    trial.settings += "snapshot = 'never'\nstart = '2001-01-01T00:00:00Z'\n[pipeline.timestamp]\noverlap = '0s'\n";
    trial.sql(
        fmt::format("CREATE TABLE t (shop VARCHAR(5) NOT NULL, n INT NOT NULL, updated_at {}, PRIMARY KEY (shop, n)); "
                    "CREATE INDEX i ON t (updated_at, shop, n);"
                    "INSERT INTO t SELECT CASE n % 3 WHEN 0 THEN 'a' WHEN 1 THEN 'B' ELSE 'é' END, n, '2020-02-03 "
                    "04:05:06' FROM {}; {}",
                    trial.stamp_type(), numbers(rows), trial.host().is_postgres() ? "ANALYZE t" : ""));
    const std::int64_t before = counts ? reads(trial) : 0;
    CHECK_THAT(trial.once().err, !Contains("no index"));
    const std::int64_t between = counts ? reads(trial) : 0;
    trial.once();
    const std::int64_t after = counts ? reads(trial) : 0;
    const Events events = trial.events();
    CHECK(afters_of(events, "u").size() == rows);
    trial.require_replay(events);
    if (!counts) return;
    CHECK((between - before >= rows - 100 && between - before < rows * 3 / 2));
    CHECK(after - between < 100);
  });
}

TEST_CASE("stamps may be local times, numbers or text, in a column for each table", "[timestamp]") {
  on_each(dialects(), {"timestamp"}, [](AnyTrial& trial) {
    const std::string local = trial.host().is_postgres() ? "timestamp" : "DATETIME";
    trial.url = trial.host().reader_url(trial.db());
    trial.settings +=
        "[pipeline.timestamp]\ncolumn = 'u'\n[pipeline.table.'w*'.timestamp]\nzone = "
        "'-11:00'\n[pipeline.table.millis.timestamp]\ncolumn = 'Changed'\n"
        "[pipeline.table.words.timestamp]\nzone = 'UTC'\n";
    trial.sql(fmt::format(
        "CREATE TABLE west (id INT PRIMARY KEY, n INT, u {}); CREATE TABLE seconds (id INT PRIMARY KEY, n INT, u "
        "BIGINT);"
        "CREATE TABLE millis (id INT PRIMARY KEY, n INT, changed BIGINT); CREATE TABLE words (id INT PRIMARY KEY, n "
        "INT, u VARCHAR(40));"
        "INSERT INTO seconds VALUES (1, 0, 0), (2, 0, NULL); INSERT INTO words VALUES (1, 0, '2001-02-03 04:05:06')",
        local));
    CHECK_THAT(trial.begin().err,
               Contains("no bound is safe") && Contains("hard_deletes = true") && Contains("each pass reads all"));
    // Twice within a second, with the stamp unchanged.
    const std::int64_t now = now_ms() / 1000 * 1000;
    std::string spaced = format_time(now).substr(0, 19).replace(10, 1, " ");
    trial.sql(
        fmt::format("INSERT INTO west VALUES (9, 0, '{}'); INSERT INTO seconds VALUES (9, 0, {}); INSERT INTO millis "
                    "VALUES (9, 0, {});"
                    "INSERT INTO words VALUES (8, 0, '{}'), (9, 0, '{}')",
                    format_time(now - (11 * 3'600'000)).substr(0, 19).replace(10, 1, " "), now / 1000, now, spaced,
                    format_time(now)));
    for (const char* table : {"west", "seconds", "millis", "words"}) {
      trial.once();
      trial.sql(fmt::format("UPDATE {} SET n = 1 WHERE id > 5", table));
    }
    trial.once();
    trial.require_replay();
    Events updates = trial.events();
    std::erase_if(updates, [](const Event& event) { return event.op != "u" || event.key == R"({"id":1})"; });
    CHECK(updates.size() == 10);
    for (const Event& event : updates) CHECK(event.ts_ms == now);
  });
}

TEST_CASE("a table that cannot be followed by stamps is refused, with the reason", "[timestamp]") {
  on_each({"postgres"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.sql(
        "CREATE TABLE bag (updated_at timestamptz); CREATE TABLE other (id INT PRIMARY KEY, modified timestamptz);"
        "CREATE TABLE counter (id INT PRIMARY KEY, updated_at INT); INSERT INTO counter VALUES (1, 17);"
        "CREATE TABLE prose (id INT PRIMARY KEY, updated_at TEXT); INSERT INTO prose VALUES (1, '25/12/2026');"
        "CREATE TABLE flag (id INT PRIMARY KEY, updated_at BOOLEAN)");
    CHECK_THAT(trial.expect(2, "check").out, Contains("bag has no key") &&
                                                 Contains("the nearest column is \"modified\"") &&
                                                 Contains("not a recent time") && Contains("not a time written as") &&
                                                 Contains("holds no stamps") && !Contains("25/12"));
  });
  on_each({"sqlite"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, updated_at DATETIME); INSERT INTO t VALUES (1, datetime())");
    trial.begin();
    trial.sql("INSERT INTO t VALUES (2, unixepoch())");
    CHECK_THAT(trial.once(2).err, Contains("some are numbers"));
  });
}

TEST_CASE("a soft delete is a `d`, also with its column excluded, and no snapshot has the row", "[timestamp]") {
  on_each(dialects(), {"timestamp"}, [](AnyTrial& trial) {
    trial.settings +=
        "[pipeline.timestamp]\nsoft_delete = 'gone'\nhard_deletes = true\n[pipeline.table.items]\nexclude_columns = "
        "['gone']\n";
    trial.create_items(3);
    trial.sql("ALTER TABLE items ADD gone BOOLEAN; UPDATE items SET gone = (id = 1) WHERE id < 3");
    trial.begin();
    CHECK(ops_of(trial.new_events()) == "ddl r r snapshot_end");
    trial.sql(fmt::format("UPDATE items SET gone = (id = 2), updated_at = {} WHERE id < 3", trial.now()));
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "u d");
    CHECK(events[1].key + events[1].before == R"({"id":2}{"id":2})");
    trial.sql("DELETE FROM items WHERE id = 2");
    trial.once();
    CHECK(trial.new_events().empty());
  });
}

TEST_CASE("a row that only a snapshot has seen alive is still deleted", "[timestamp]") {
  on_each({"sqlite"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.settings = "strategy = 'timestamp'\npoll_interval = '1h'\n[pipeline.timestamp]\nsoft_delete = 'note'\n";
    trial.create_items(2);
    trial.sql("UPDATE items SET note = 'gone' WHERE id = 1");
    trial.begin();
    trial.sql(trial.bump("id = 2"));
    const std::unique_ptr<Process> process = trial.start_running();
    trial.await(*process, R"("version":1)");
    trial.sql("UPDATE items SET note = NULL");
    trial.expect(0, "snapshot", {"items"});
    trial.await(*process, R"({"id":1,"version":0)");
    CHECK(process->stop(SIGTERM).code == 0);
    trial.sql("UPDATE items SET note = 'gone' WHERE id = 1");
    trial.once();
    CHECK(replay(trial.events()).at("items").size() == 1);
  });
}

TEST_CASE("the sweep finds vanished rows and NULL, back-dated and unchanged stamps, under any key", "[timestamp]") {
  on_each(all_hosts(), {"timestamp"}, [](AnyTrial& trial) {
    const bool mysql = trial.host().is_mysql_family();
    const std::string bytes = trial.host().is_postgres() ? "bytea" : "VARBINARY(4)";
    trial.settings += "[pipeline.timestamp]\nhard_deletes = true\nsweep_interval = '1ms'\n";
    trial.sql(
        fmt::format("CREATE TABLE t (name VARCHAR(150){} NOT NULL, price DECIMAL(30,2) NOT NULL, raw {} NOT NULL, born "
                    "{} NOT NULL, n INT, updated_at {},"
                    "PRIMARY KEY (name, price, raw, born));"
                    "INSERT INTO t SELECT CASE n % 3 WHEN 0 THEN 'é''\\\\' WHEN 1 THEN 'b' ELSE '{}' END, "
                    "10000000000000000 + n, 'x', '2001-02-03 04:05:06', n, "
                    "'2020-01-01 00:00:00' FROM {}",
                    mysql ? " CHARSET latin1" : "", bytes, mysql ? "DATETIME" : trial.stamp_type(), trial.stamp_type(),
                    std::string(140, 'w'), numbers(900)));
    trial.begin();
    static_cast<void>(trial.new_events());
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql(
        "BEGIN; DELETE FROM t WHERE n % 100 = 0; UPDATE t SET n = -n WHERE n = 1; UPDATE t SET n = -n, updated_at = "
        "NULL WHERE n = 2;"
        "UPDATE t SET n = -n, updated_at = '2010-01-01 00:00:00' WHERE n = 3; UPDATE t SET name = 'B' WHERE n = 4; "
        "COMMIT");
    trial.await_replay(*process);
    CHECK(process->stop(SIGTERM).code == 0);
    CHECK(afters_of(trial.new_events(), "d").size() == 10);
    trial.sql(trial.host().is_sqlite() ? "DELETE FROM t" : "TRUNCATE t");
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a row that is made again after the sweep has missed it is sent by that sweep", "[timestamp]") {
  AnyTrial trial(shared_host("mariadb"), "timestamp", "[pipeline.timestamp]\nhard_deletes = true\n");
  trial.create_items(3);
  trial.begin();
  static_cast<void>(trial.new_events());
  harness::Proxy proxy(port_of(trial.host()));
  trial.url = through(trial.url, trial.host(), proxy.port()) + "?ssl-mode=disabled";

  trial.sql("DELETE FROM items WHERE id = 2");
  // No poll finds a back-dated row.
  proxy.before("WHERE `id` = 2", [&] {
    trial.sql("INSERT IGNORE INTO items (id, version, updated_at) VALUES (2, 7, '2001-01-01 00:00:00')");
  });
  trial.once();
  proxy.before("", {});
  const Events events = trial.new_events();
  CHECK(afters_of(events, "u").size() == 1);
  CHECK(afters_of(events, "d").empty());
  trial.require_replay();
}

TEST_CASE("the sweep sends the values of columns that are renamed, swapped or made again", "[timestamp][ddl]") {
  on_each(dialects(), {"timestamp"}, [](AnyTrial& trial) {
    trial.settings += "[pipeline.timestamp]\nhard_deletes = true\n";
    trial.sql(
        fmt::format("CREATE TABLE t (id INT PRIMARY KEY, updated_at {}, a INT, b INT);"
                    "INSERT INTO t SELECT n, '2020-01-01 00:00:00', n, -n FROM {}",
                    trial.stamp_type(), numbers(3)));
    trial.begin();
    for (const char* change :
         {"ALTER TABLE t RENAME COLUMN b TO c",
          "ALTER TABLE t RENAME COLUMN a TO x; ALTER TABLE t RENAME COLUMN c TO a; ALTER TABLE t RENAME COLUMN x TO c",
          "ALTER TABLE t DROP COLUMN a; ALTER TABLE t ADD d INT; UPDATE t SET d = -id"}) {
      INFO(change);
      trial.sql(change);
      trial.once();
      trial.require_replay();
    }
  });
}

TEST_CASE("an added column comes with its value, and a TRUNCATE is a drift", "[timestamp][ddl]") {
  on_each({"mysql84", "postgres"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.create_items(3);
    trial.begin();
    trial.sql("ALTER TABLE items ADD extra INT NOT NULL DEFAULT 7");
    trial.once();
    trial.require_replay();
    trial.sql("TRUNCATE items");
    trial.once();
    CHECK(trial.events().back().op == "drift");
  });
}

TEST_CASE("text stamps with a local offset get a warning until their zone is named", "[timestamp]") {
  AnyTrial trial(shared_host("sqlite"), "timestamp");
  trial.sql(
      "CREATE TABLE t (id INT PRIMARY KEY, updated_at TEXT); INSERT INTO t VALUES (1, '2026-07-01T10:00:00+02:00')");
  CHECK_THAT(trial.expect(0, "check").out, Contains("is taken to keep its offset"));
  trial.settings += "timestamp.zone = 'Europe/Berlin'\n";
  CHECK_THAT(trial.expect(0, "check").out, !Contains("its offset"));
}

}  // namespace tailrace::test
