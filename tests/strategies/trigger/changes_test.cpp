#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/harness/proxy.h"
#include "tests/support/portable.h"

namespace tailrace::test {
namespace {

// The ops that the changes give, which must replay.
std::string ops_after(AnyTrial& trial, const std::string& setup, const std::string& changes) {
  trial.sql(setup);
  trial.begin();
  static_cast<void>(trial.new_events());
  trial.sql(changes);
  trial.once();
  trial.require_replay();
  return ops_of(trial.new_events());
}

}  // namespace

TEST_CASE("the application's last id is its own, and a drained shadow table is empty", "[trigger]") {
  on_each(all_hosts(), {"trigger"}, [](AnyTrial& trial) {
    const Host& host = trial.host();
    std::string key = host.is_postgres() ? "serial PRIMARY KEY" : "INT AUTO_INCREMENT PRIMARY KEY";
    std::string last = host.is_postgres() ? "SELECT lastval()" : "SELECT LAST_INSERT_ID()";
    if (host.is_sqlite()) std::tie(key, last) = std::pair("INTEGER PRIMARY KEY", "SELECT last_insert_rowid()");
    trial.sql(fmt::format("CREATE TABLE t (id {}, n INT); INSERT INTO t (n) VALUES (0)", key));
    trial.begin();
    const auto application = host.session(trial.db());
    for (int i = 0; i < 100; ++i) application->query("UPDATE t SET n = n + 1");
    CHECK(application->query("INSERT INTO t (n) VALUES (1)").affected == 1);
    CHECK(application->value(last) == "2");
    trial.once();
    CHECK(trial.events().size() == 104);
    CHECK(trial.events().back().tx.empty() != host.is_postgres());
    CHECK(trial.value("SELECT count(*) FROM " + trial.own_tables().front()) == (host.is_sqlite() ? "1" : "0"));
  });
}

TEST_CASE("a backlog of many pieces is whole and in order, around an open transaction", "[trigger]") {
  on_each({"mariadb", "mysql57", "mysql84", "postgres"}, {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(3000);
    trial.create_items(1, "other");
    trial.begin();
    const auto open = trial.host().session(trial.db());
    trial.sql(trial.bump("id > 0"));
    open->query("BEGIN");
    open->query(trial.bump("id = 1", "other"));
    trial.sql(trial.bump("id > 0") + trial.bump("id > 0"));
    trial.once();
    CHECK(trial.status("/shadow_rows") == "0");
    open->query("COMMIT");
    trial.once();
    trial.require_replay();
    require_rising_versions(trial.events(), true);
  });
}

TEST_CASE("a kill between taking changes and removing them repeats none", "[trigger]") {
  on_servers({"mysql84"}, [](Server& server) {
    harness::Proxy proxy(server.port());
    AnyTrial trial(server, "trigger");
    trial.create_items(5);
    trial.begin();
    trial.sql(trial.bump("id > 0"));
    const std::string direct = trial.url;
    trial.url.replace(trial.url.rfind(':') + 1, std::string::npos,
                      fmt::format("{}/{}?ssl-mode=disabled", proxy.port(), trial.db()));
    std::atomic<pid_t> pid = 0;
    proxy.before("STRAIGHT_JOIN", [&] {
      if (eventually([&] { return pid != 0; })) kill(pid, SIGKILL);
    });
    const std::unique_ptr<Process> process = trial.start();
    pid = process->pid();
    REQUIRE(process->wait().code == 128 + SIGKILL);
    CHECK(trial.value("SELECT count(*) FROM " + trial.own_tables().front()) == "5");
    trial.url = direct;
    trial.once();
    trial.require_replay();
    require_rising_versions(trial.events(), true);
  });
}

TEST_CASE("a server that logs statements, and one that restarts with an empty shadow table, lose nothing",
          "[trigger]") {
  on_own_servers({"mysql57"}, {"--binlog-format=STATEMENT", "--max-allowed-packet=1M"}, [](Server& server) {
    AnyTrial trial(server, "trigger");
    trial.create_items(100);
    trial.sql("CREATE TABLE big (id INT PRIMARY KEY, n INT, body LONGBLOB)");
    trial.begin();
    trial.sql(trial.bump("id > 0"));
    trial.once();
    server.stop(SIGTERM);
    server.start();
    trial.sql(trial.bump("id > 0"));
    trial.once();
    require_rising_versions(trial.events(), true);
    // An image beyond max_allowed_packet fails no write, and the row is read again.
    trial.sql("INSERT INTO big VALUES (1, 1, REPEAT('\\\\', 700000)); UPDATE big SET n = 2");
    trial.once();
    CHECK_THAT(ops_of(trial.events()), Catch::EndsWith("u c u r"));
    trial.require_replay();
  });
}

TEST_CASE("an update that MariaDB turns down is taken back, and one that changes nothing is left out", "[trigger]") {
  on_each({"mariadb", "mysql84"}, {"trigger"}, [](AnyTrial& trial) {
    const std::string ops =
        ops_after(trial,
                  "CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE, n INT); INSERT INTO t VALUES (1, 1, 0), (2, 2, "
                  "0), (3, 3, 0)",
                  "UPDATE t SET n = 0; UPDATE IGNORE t SET code = 2 WHERE id = 1; UPDATE t SET n = 1 WHERE id = 1;"
                  "UPDATE IGNORE t SET id = 2 WHERE id = 3; UPDATE t SET code = 9 WHERE id = 1");
    CHECK(ops == (trial.host().is_mariadb() ? "u r u u u r r" : "u u"));
  });
}

TEST_CASE("changes to rows in doubt are looked up in the state a piece at a time", "[trigger]") {
  Host& host = shared_host("mariadb");
  AnyTrial trial(host, "trigger");
  harness::Proxy proxy(port_of(host));
  trial.top = fmt::format("state = '{}?ssl-mode=disabled'\n",
                          through(host.owner_url(host.create_database()), host, proxy.port()));
  trial.create_items(1000);
  trial.begin();
  static_cast<void>(trial.new_events());
  std::atomic<int> questions = 0;
  proxy.before("SELECT k, hash", [&] { ++questions; });
  // The first is turned down after its trigger has fired, which only a later piece shows.
  trial.sql(
      "UPDATE IGNORE items SET id = 999, note = 'never' WHERE id = 1000; UPDATE items SET id = -id WHERE id < 999;" +
      trial.bump("id < 2000 ORDER BY id"));
  trial.once();
  proxy.before("", {});
  trial.require_replay();
  CHECK(afters_of(trial.new_events(), "r").size() == 2);
  CHECK(questions > 0);
  CHECK(questions < 50);
}

TEST_CASE("a trigger of the application that updates its own table leaves the right row", "[trigger]") {
  const std::string table =
      "CREATE TABLE t (id INT PRIMARY KEY, n INT, twice INT); INSERT INTO t VALUES (1, 0, 0), (2, 0, 0);";
  const std::string theirs = "CREATE TRIGGER theirs AFTER UPDATE OF n ON t ";
  on_each({"sqlite"}, {"trigger"}, [&](AnyTrial& trial) {
    const std::string body = "BEGIN UPDATE t SET twice = 2 * n WHERE id = NEW.id; END;";
    CHECK(ops_after(trial, table + theirs + body, "UPDATE t SET n = 1") == "u u u u");
    // Now it is younger than ours, and fires first.
    trial.sql("DROP TRIGGER theirs; CREATE TRIGGER younger AFTER UPDATE OF n ON t " + body + "UPDATE t SET n = 2");
    trial.once();
    CHECK(afters_of(trial.new_events(), "r").back() == R"({"id":2,"n":2,"twice":4})");
    trial.sql("UPDATE t SET n = 3");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "u u u u");
  });
  on_each({"postgres"}, {"trigger"}, [&](AnyTrial& trial) {
    const auto function = [](const std::string& where) {
      return "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET twice = 2 * n "
             "WHERE " +
             where + "; RETURN NULL; END';";
    };
    CHECK(ops_after(trial, table + function("id = NEW.id") + theirs + "FOR EACH ROW EXECUTE FUNCTION f()",
                    "UPDATE t SET n = 1") == "u u u u");
    // It changes the second row before ours has fired for that one.
    trial.sql(function("id > NEW.id") + "UPDATE t SET n = 2");
    trial.once();
    CHECK(trial.events().back().after == R"({"id":2,"n":2,"twice":4})");
  });
}

TEST_CASE("REPLACE on SQLite logs each row that it deletes, once, whatever the index", "[trigger]") {
  on_each({"sqlite"}, {"trigger"}, [](AnyTrial& trial) {
    const std::string recursive = GENERATE("0", "1");
    const std::string ops = ops_after(
        trial,
        "CREATE TABLE t (id INTEGER PRIMARY KEY, mail TEXT, code TEXT COLLATE NOCASE UNIQUE, live INT);"
        "CREATE UNIQUE INDEX \"by (mail\" ON t (lower(trim(mail, ', )')) DESC /* ) */) WHERE live -- only\n;"
        "CREATE TABLE w (a TEXT, b INT, n INT UNIQUE, PRIMARY KEY (b, a)) WITHOUT ROWID; CREATE TABLE bag (n INT "
        "UNIQUE, v);"
        "INSERT INTO t VALUES (-1, 'z', 'z', 1), (1, 'A', 'a', 1), (2, 'B', 'b', 1), (3, 'C', 'c', 0), (4, 'D', 'd', "
        "1);"
        "INSERT INTO w VALUES ('x', 1, 1), ('y', 1, 2); INSERT INTO bag VALUES (1, 'old');",
        "PRAGMA recursive_triggers = " + recursive +
            "; REPLACE INTO t (mail, code, live) VALUES ('a', 'B', 1); INSERT OR IGNORE INTO t VALUES (9, 'd', 'x', 1);"
            "REPLACE INTO t (mail, code, live) VALUES ('c', 'y', 1); UPDATE OR REPLACE t SET code = 'D' WHERE id = 3;"
            "REPLACE INTO w VALUES ('x', 1, 2); REPLACE INTO bag VALUES (1, 'new')");
    CHECK(ops == "d d c c d u d d c d c");
  });
}

TEST_CASE("REPLACE on SQLite is seen around statements nested in it, and fails no write", "[trigger]") {
  on_each({"sqlite"}, {"trigger"}, [](AnyTrial& trial) {
    ops_after(trial,
              "CREATE TABLE t (id INTEGER PRIMARY KEY, code UNIQUE, latest, rid, tbl, parent REFERENCES t ON DELETE "
              "SET NULL); CREATE TABLE j (id INTEGER PRIMARY KEY, d);"
              "CREATE TRIGGER theirs BEFORE INSERT ON t BEGIN UPDATE t SET latest = 0 WHERE latest; END;"
              "CREATE UNIQUE INDEX by_k ON j (json_extract(d, '$.k')) WHERE json_valid(d);"
              "INSERT INTO t (code, latest, parent) VALUES ('a', 1, NULL), ('b', 1, 1), ('c', 1, NULL)",
              "PRAGMA foreign_keys = 1; REPLACE INTO t (code, latest) VALUES ('c', 1); REPLACE INTO t (code, latest) "
              "VALUES ('a', 1);"
              "INSERT OR IGNORE INTO t (code) VALUES ('b'), ('b'); UPDATE t SET id = 20 WHERE code = 'b'; REPLACE INTO "
              "t (code) VALUES ('b');"
              R"(REPLACE INTO j (d) VALUES ('plain'), ('{"k": 1}'), ('{"k":1}'), ('plain'))");
    trial.sql("CREATE UNIQUE INDEX late ON t (tbl); UPDATE OR REPLACE t SET tbl = 1");
    trial.once();
    CHECK(trial.new_events().at(0).op == "drift");
  });
}

TEST_CASE("REPLACE on SQLite is seen when it is a default that collides", "[trigger]") {
  on_each({"sqlite"}, {"trigger"}, [](AnyTrial& trial) {
    const std::string fallback = GENERATE("'d'", "bare", "\"quoted\"", "-1.5", "(1 + length('x') -- why\n)");
    CHECK(ops_after(trial,
                    "CREATE TABLE t (id INTEGER PRIMARY KEY, u TEXT NOT NULL DEFAULT " + fallback +
                        " UNIQUE); INSERT INTO t (id) VALUES (1)",
                    "REPLACE INTO t VALUES (2, NULL)") == "d c");
  });
}

TEST_CASE("a function that changes a row before its statement's trigger has fired leaves the right row", "[trigger]") {
  on_each({"postgres"}, {"trigger"}, [](AnyTrial& trial) {
    const std::string ops = ops_after(
        trial,
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); CREATE FUNCTION f(INT) RETURNS void LANGUAGE sql AS $$UPDATE t "
        "SET v = 'final' WHERE id = $1$$",
        "WITH n AS (INSERT INTO t VALUES (1, 'first') RETURNING id) SELECT f(id) FROM n;"
        "BEGIN; INSERT INTO t VALUES (2, 'a'); UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 3; COMMIT");
    CHECK(ops == "u c c u d r");
  });
}

TEST_CASE("PostgreSQL's partitions are one table, and its TRUNCATE and replica sessions are seen", "[trigger]") {
  on_each({"postgres"}, {"trigger"}, [](AnyTrial& trial) {
    const std::string ops = ops_after(
        trial,
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR "
        "VALUES FROM (0) TO (10);"
        "CREATE TABLE high (v TEXT, id INT NOT NULL); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);"
        "CREATE TABLE plain (id INT PRIMARY KEY); INSERT INTO plain VALUES (1); CREATE ROLE app_" +
            trial.db() + "; GRANT ALL ON t TO PUBLIC",
        "TRUNCATE plain; VACUUM FULL plain; SET session_replication_role = replica; INSERT INTO plain VALUES (2); "
        "RESET ALL; SET ROLE app_" +
            trial.db() + "; INSERT INTO t VALUES (1, 'a'), (11, 'b'); UPDATE t SET id = 12 WHERE id = 1");
    CHECK(ops == "t c c c d c");
    trial.sql("CREATE TABLE fresh PARTITION OF t FOR VALUES FROM (20) TO (30)");
    trial.once();
    CHECK(trial.new_events().empty());
    const std::string trigger = trial.value("SELECT tgname FROM pg_trigger WHERE tgrelid = 'fresh'::regclass");
    trial.sql(
        "ALTER TABLE fresh DISABLE TRIGGER ALL; INSERT INTO t VALUES (21); ALTER TABLE fresh ENABLE ALWAYS TRIGGER " +
        trigger);
    trial.once();
    CHECK(ops_of(trial.new_events()) == "drift");
  });
}

}  // namespace tailrace::test
