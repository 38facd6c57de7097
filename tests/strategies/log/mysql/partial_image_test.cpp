#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <random>
#include <tuple>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/strategies/log/mysql/helpers.h"

namespace tailrace::test::partial_images {
namespace {

using Catch::Contains;

constexpr const char* minimal = "SET binlog_row_image = MINIMAL;";
constexpr const char* diffs = "SET binlog_row_value_options = PARTIAL_JSON;";

std::string random_json_change(std::mt19937& random) {
  const auto any = [&](const Words& words) { return words[random() % words.size()]; };
  const Words legs = {".a",     ".b",  ".list", ".nest", R"(."two words")", R"(."q\\"],\\n")", ".é",
                      R"(."")", "[0]", "[1]",   "[7]",   "[last]",          "[last-1]",        "[last-9]"};
  const std::string path = "'$" + any({".list", ".nest", ".nest.list", ".list[1]", ""}) + any(legs) + "'";
  if (random() % 4 == 0) return fmt::format("JSON_REMOVE(@, {})", path);
  return fmt::format(
      "{}(@, {}, {})", any({"JSON_SET", "JSON_SET", "JSON_REPLACE"}), path,
      any({"1", "2e0", "1.50", "NULL", R"('a "}, ]\\')", "JSON_ARRAY()", "JSON_OBJECT()",
           "JSON_ARRAY(1, JSON_OBJECT('a', 2))", "JSON_OBJECT('list', JSON_ARRAY(3, 4))", "DATE '2020-02-29'"}));
}

}  // namespace

TEST_CASE("a minimal update leaves columns absent, and a minimal insert is followed by its row", "[partial]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql("CREATE TABLE t (a INT, id INT PRIMARY KEY, b INT DEFAULT 7); INSERT INTO t VALUES (1, 1, 1)");
    trial.once();
    std::ignore = trial.new_events();
    trial.sql(std::string(minimal) +
              "UPDATE t SET a = NULL; INSERT INTO t (id) VALUES (2), (3), (4);"
              "UPDATE t SET id = 5 WHERE id = 3; DELETE FROM t WHERE id = 4");
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "u c c c u d r r");
    CHECK(events[0].key + events[0].before + events[0].after == R"({"id":1}{"id":1}{"a":null})");
    CHECK(events[1].after == R"({"id":2})");
    CHECK(afters_of(events, "r") == Words{R"({"a":null,"id":2,"b":7})", R"({"a":null,"id":5,"b":7})"});
    trial.sql(std::string(minimal) +
              "REPLACE INTO t (id) VALUES (1); INSERT INTO t (id) VALUES (2) ON DUPLICATE KEY UPDATE a = 3");
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a row is read again by a key of any type", "[partial]") {
  on_servers(resuming_kinds(), [](Server& server) {
    std::vector<std::pair<std::string, std::string>> keys = {
        {"BIGINT UNSIGNED", "(18446744073709551615), (18446744073709551614)"},
        {"DECIMAL(30, 2)", "(-1234567890123456789012345.01), (0)"},
        {"FLOAT", "(0.1), (1234567)"},
        {"DOUBLE", "(0.1), (-1e300)"},
        {"BIT(64)", "(0), (x'ffffffffffffffff')"},
        {"YEAR", "(0), (2155)"},
        {"DATE", "('0000-00-00'), ('2020-02-29')"},
        {"TIME(1)", "('-838:59:58.5'), ('0:0:0')"},
        {"DATETIME(3)", "('2020-01-02 03:04:05.600')"},
        {"TIMESTAMP(6) DEFAULT '2001-01-01'", "('2020-01-02 03:04:05.000006')"},
        {"VARCHAR(20) CHARSET latin1", R"(('é'' OR 1 \\'), (''), ('T Z '))"},
        {"CHAR(5) CHARSET utf16", "('🌊'), ('a')"},
        {"BINARY(3)", "(x'00'), (x'27ff')"},
        {"ENUM('2', '1', 'é')", "('1'), ('é')"},
        {"SET('a', 'b')", "(''), ('a,b')"}};
    if (server.is_mariadb()) {
      keys.insert(keys.end(), {{"UUID", "('123e4567-e89b-12d3-a456-426655440000')"}, {"INET6", "('::1')"}});
    }
    Trial trial(server, "snapshot = 'never'");
    std::string tables;
    std::string inserts = std::string(minimal) + "SET sql_mode = '';";
    for (std::size_t i = 0; i < keys.size(); ++i) {
      tables +=
          fmt::format("CREATE TABLE t{} (k {}, part INT, v INT DEFAULT 7, PRIMARY KEY (k, part));", i, keys[i].first);
      std::string rows = keys[i].second;
      for (std::size_t at = 0; (at = rows.find('(', at)) != std::string::npos;) rows.insert(++at, "1, ");
      inserts += fmt::format("INSERT INTO t{} (part, k) VALUES {};", i, rows);
    }
    trial.sql(tables);
    trial.once();
    trial.sql(inserts);
    trial.once();
    CHECK_THAT(ops_of(trial.events()), !Contains("drift"));
    trial.require_replay();
  });
}

TEST_CASE("rows that wait to be read again are kept with the position", "[partial]") {
  on_servers({"mariadb"}, [](Server& server) {
    harness::Proxy proxy(server.port());
    Trial trial(server);
    trial.url = server.url(trial.db(), proxy.port()) + "?ssl-mode=disabled";
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 7); CREATE TABLE emptied LIKE t");
    trial.once();
    trial.sql(minimal +
              fmt::format("INSERT INTO t (id) SELECT n FROM {}; INSERT INTO emptied (id) VALUES (1); TRUNCATE emptied",
                          numbers(1000)));
    const std::unique_ptr<mysql::Session> blocker = server.connect(trial.db());
    proxy.before("WHERE `id` =", [&] { blocker->query("LOCK TABLES t WRITE"); });
    const std::unique_ptr<Process> run = trial.start();
    REQUIRE(eventually([&] { return contains(proxy.sent(), "WHERE `id` ="); }));
    run->stop(SIGTERM);
    proxy.before("", nullptr);
    blocker->query("UNLOCK TABLES");
    CHECK(afters_of(trial.events(), "r").empty());
    CHECK(afters_of(trial.events(), "c").size() == 1001);
    trial.once();
    CHECK(afters_of(trial.events(), "r").size() == 1000);
    CHECK_THAT(ops_of(trial.events()), !Contains("drift"));
    trial.require_replay();
  });
}

TEST_CASE("rows that wait to be read again follow their table through DDL", "[partial][ddl]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server);
    trial.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 7); CREATE TABLE rekeyed LIKE t; CREATE TABLE dropped LIKE "
        "t");
    trial.once();
    trial.sql(std::string(minimal) +
              "INSERT INTO t (id) VALUES (1); INSERT INTO rekeyed (id) VALUES (1); INSERT INTO dropped (id) VALUES (1);"
              "RENAME TABLE t TO renamed; ALTER TABLE renamed ADD n INT DEFAULT 3 FIRST;"
              "ALTER TABLE rekeyed CHANGE id k INT; DROP TABLE dropped");
    CHECK_THAT(trial.once().err, Contains("rekeyed will be read again") && !Contains("renamed will"));
    CHECK_THAT(ops_of(trial.events()), !Contains("drift"));
    trial.require_replay();
  });
}

TEST_CASE("a row that cannot be read again by key is an unlogged change, and too many have the table read",
          "[partial]") {
  on_servers({"mysql57"}, [](Server& server) {
    Trial trial(server);
    trial.sql(
        "CREATE TABLE bag (a INT, b INT DEFAULT 7); CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 7);"
        "CREATE TABLE wide (id VARBINARY(3000) PRIMARY KEY, v INT DEFAULT 7)");
    trial.once();
    std::ignore = trial.new_events();
    trial.sql(std::string(minimal) +
              "INSERT INTO bag (a) VALUES (1); INSERT INTO t (id) VALUES (1); SET sql_log_bin = 0; DELETE FROM t");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "c drift c drift");
    trial.sql(minimal + fmt::format("INSERT INTO wide (id) SELECT LPAD(n, 3000, 'x') FROM {}", numbers(3500)));
    CHECK_THAT(trial.once().err, Contains("wide will be read again"));
    CHECK(afters_of(trial.new_events(), "r").size() == 3500);
  });
}

TEST_CASE("a snapshot ends exactly although a session logs minimal images", "[partial][snapshot]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql(
        fmt::format("CREATE TABLE t (id INT PRIMARY KEY, a INT DEFAULT 0, b INT DEFAULT 0, body TEXT);"
                    "INSERT INTO t SELECT n, n, n, REPEAT('x', 600) FROM {}",
                    numbers(10000)));
    {
      const Writers writers(server, trial.db(), 1, [](sql::Session& session, std::mt19937& random) {
        const auto id = [&] { return random() % 10'000; };
        session.query(random() % 4 == 0 ? "SET binlog_row_image = NOBLOB" : "SET binlog_row_image = MINIMAL");
        session.query(
            fmt::format("UPDATE t SET {0} = {0} + 1 WHERE id IN (1, 9000, {1})", random() % 2 == 0 ? "a" : "b", id()));
        session.query(fmt::format("UPDATE IGNORE t SET id = -id WHERE id = {}", id()));
        const auto reborn = id();
        session.query(fmt::format("DELETE FROM t WHERE id = {}", reborn));
        session.query(fmt::format("INSERT INTO t (id, a) VALUES ({}, 1)", reborn));
        session.query("DO SLEEP(0.001)");
      });
      writers.await_writes(1);
      trial.once();
    }
    trial.once();
    CHECK_THAT(ops_of(trial.events()), !Contains("drift") && !Contains(" t "));
    trial.require_replay();
  });
}

TEST_CASE("a minimal update around the read of its chunk is laid over the row", "[partial][snapshot]") {
  // The log's end is asked for right after each chunk.
  const std::string moment = GENERATE("FORCE INDEX", "MASTER STATUS");
  on_servers({"mariadb"}, [&](Server& server) {
    Trial trial(server);
    trial.create_counters(300);
    const std::unique_ptr<mysql::Session> writer = server.connect(trial.db());
    writer->query("SET binlog_row_image = MINIMAL");
    harness::Proxy proxy(server.port());
    trial.url = server.url(trial.db(), proxy.port()) + "?ssl-mode=disabled";
    proxy.before(moment, [&] { writer->query("UPDATE counters SET version = version + 1 WHERE id IN (1, 299)"); });
    trial.once();
    proxy.before("", nullptr);
    CHECK(afters_of(trial.events(), "r").size() == 300);
    std::map<std::string, std::string> versions;
    for (const Event& event : trial.events()) {
      if (event.op == "u") versions[event.key] = json_at(event.after, "/version");
      if (event.op == "r" && versions.contains(event.key))
        CHECK(json_at(event.after, "/version") == versions[event.key]);
    }
    CHECK(versions.size() == 2);
  });
}

TEST_CASE("random partial JSON updates give the documents that the server has", "[partial]") {
  on_servers({"mysql80", "mysql84", "mysql9"}, [](Server& server) {
    Trial trial(server);
    trial.sql(fmt::format(
        "CREATE TABLE t (id INT PRIMARY KEY, other JSON, doc JSON); INSERT INTO t SELECT n, '[1]', JSON_OBJECT('pad', "
        "REPEAT('p', 500), 'a', 1, 'list', CAST('[1, [2], 3]' AS JSON), 'nest', CAST('{{\"list\": [[]]}}' AS JSON)) "
        "FROM {}",
        numbers(100)));
    trial.once();
    std::mt19937 random(Catch::rngSeed());
    std::string script = std::string(diffs) + "BEGIN;";
    for (int i = 0; i < 500; ++i) {
      std::string change = "doc";
      for (auto n = 1 + (random() % 3); n > 0; --n) {
        std::string outer = random_json_change(random);
        change = outer.replace(outer.find('@'), 1, change);
      }
      script += fmt::format("UPDATE t SET doc = {} WHERE id IN ({}, {});", change, random() % 100, random() % 100);
    }
    trial.sql(script + "COMMIT");
    REQUIRE_THAT(join_each(server.connect()->query("SHOW BINLOG EVENTS IN '" + server.log_file() + "'").rows, " ",
                           [](const auto& row) { return row[2]; }),
                 Contains("Update_rows_partial"));
    std::ignore = trial.new_events();
    trial.once();
    CHECK_THAT(ops_of(trial.new_events()), !Contains("r"));
    trial.require_replay();
  });
}

TEST_CASE("a JSON diff without its document has the row read again, and no `before` disagrees", "[partial]") {
  on_servers({"mysql84"}, [](Server& server) {
    Trial trial(server);
    trial.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, doc JSON);"
        "INSERT INTO t VALUES (1, 0, JSON_OBJECT('pad', REPEAT('p', 99), 'n', 1)); INSERT INTO t SELECT 2, n, doc FROM "
        "t");
    trial.once();
    std::ignore = trial.new_events();
    trial.sql(std::string(minimal) + diffs + "UPDATE t SET doc = JSON_SET(doc, '$.n', 2)");
    trial.sql("UPDATE t SET n = 1 WHERE id = 2");
    trial.once();
    const Events events = trial.new_events();
    REQUIRE(ops_of(events) == "u u u r");
    CHECK(events[0].after == "{}");
    CHECK(events[2].before == R"({"id":2,"n":0})");
    trial.require_replay();
  });
}

}  // namespace tailrace::test::partial_images
