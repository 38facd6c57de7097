#include <fmt/core.h>

#include <catch2/catch.hpp>

#include <future>

#include "core/text.h"
#include "sql/mysql/catalog.h"
#include "tests/support/portable.h"

namespace tailrace::test {

using Catch::Contains;

TEST_CASE("check passes a fit source with the least privileges, and changes nothing", "[check]") {
  on_servers(all_kinds(), [](Server& server) {
    Trial trial(server);
    trial.create_counters(1);
    const std::string before = server.log_end();
    CHECK_THAT(trial.expect(0, "check").out, Contains("capturing 1 table") && Contains("0 errors"));
    CHECK_THAT(trial.expect(0, "install", {"--dry-run"}).out, Contains("nothing to create"));
    CHECK_THAT(trial.expect(0, "uninstall", {"--dry-run"}).out, Contains("nothing to remove"));
    CHECK(trial.status("/position") == "null");
    CHECK(server.log_end() == before);
    CHECK_FALSE(std::filesystem::exists(trial.path("state")));
    CHECK_FALSE(std::filesystem::exists(trial.path("events.jsonl")));
  });
}

TEST_CASE("check reports every problem at once, and its remedies work", "[check]") {
  on_own_servers(all_kinds(), {"--binlog-format=MIXED", "--binlog-row-image=MINIMAL"}, [](Server& server) {
    Trial trial(server);
    trial.sql(
        fmt::format("CREATE TABLE t (id INT PRIMARY KEY, hidden INT); CREATE USER weak IDENTIFIED BY 'x';"
                    "GRANT SELECT (id) ON t TO weak; SET GLOBAL {}",
                    server.kind() == "mysql57" ? "expire_logs_days = 1" : "binlog_expire_logs_seconds = 86400"));
    trial.url = fmt::format("mysql://weak:x@127.0.0.1:{}/{}", server.port(), trial.db());
    const std::string report = trial.expect(2, "check").out;
    CHECK_THAT(report, Contains("binlog_format is MIXED") && Contains("binlog_row_image is MINIMAL") &&
                           Contains("kept for 24h") && Contains("GRANT REPLICATION SLAVE ON *.* TO 'weak'@'%'") &&
                           Contains("GRANT REPLICATION CLIENT"));
    CHECK_THAT(trial.once(2).err, Contains("binlog_format is MIXED") && Contains("GRANT REPLICATION SLAVE"));
    for (const std::string_view line : split(report, '\n')) {
      const std::string_view remedy = trim(line);
      if (remedy.starts_with("SET ") || remedy.starts_with("GRANT "))
        trial.sql(std::string(remedy.substr(0, remedy.find(';'))));
    }
    CHECK_THAT(trial.expect(0, "check").out, Contains("0 errors, 0 warnings"));
    trial.sql("INSERT INTO t VALUES (1, 2)");
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a grant on the database that is not SELECT does not pass for one on its columns", "[check]") {
  on_servers(all_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql(
        fmt::format("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY, hidden INT);"
                    "CREATE USER part_{0} IDENTIFIED BY 'x'; GRANT SELECT ON a TO part_{0};"
                    "GRANT SELECT (id) ON b TO part_{0}; GRANT INSERT, CREATE ON {0}.* TO part_{0};"
                    "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO part_{0}",
                    trial.db()));
    trial.url = fmt::format("mysql://part_{0}:x@127.0.0.1:{1}/{0}", trial.db(), server.port());
    CHECK_THAT(trial.once(2).err, Contains("may not read all of " + trial.db() + ".b") && !Contains(trial.db() + ".a"));
  });
}

TEST_CASE("a table that the server cannot open is an error, and does not pass for a dropped one", "[check]") {
  on_own_servers({"mariadb"}, {}, [](Server& server) {
    Trial trial(server);
    trial.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY)");
    const std::unique_ptr<Process> running = trial.start();
    trial.await(*running, "snapshot_end");
    trial.sql("INSERT INTO b VALUES (4711)");
    trial.await(*running, "4711");
    trial.sql("FLUSH LOCAL TABLES");
    std::filesystem::resize_file(trial.value("SELECT @@datadir") + trial.db() + "/a.frm", 100);
    CHECK_THAT(trial.expect(2, "check").out, Contains("a.frm"));
    trial.expect(0, "snapshot", {"a", "b"});
    CHECK_THAT(running->wait().err, Contains("a.frm"));
    for (const Event& event : trial.events()) CHECK_THAT(event.line, !Contains(R"("schema":null)"));
  });
}

TEST_CASE("a table that stays locked does not pass for a dropped one", "[check]") {
  on_servers({"mysql57", "mariadb"}, [](Server& server) {
    Trial trial(server);
    trial.sql("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE z (id INT PRIMARY KEY)");
    const std::unique_ptr<mysql::Session> holder = server.connect(trial.db());
    for (const char* sql : {"BEGIN", "SELECT * FROM z"}) holder->query(sql);
    // It takes the lock on `a`, and waits for the one on `z`.
    auto rename =
        std::async(std::launch::async, [&] { server.connect(trial.db())->query("RENAME TABLE a TO a2, z TO z2"); });
    REQUIRE(eventually([&] {
      return trial.value(
                 "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND "
                 "state LIKE '%metadata lock'") == "1";
    }));
    const std::unique_ptr<mysql::Session> session = server.connect(trial.db());
    session->query("SET lock_wait_timeout = 1");
    const std::vector<TableName> names = {{.db = trial.db(), .table = "a"}};
    CHECK_THROWS_WITH(mysql::Catalog(*session).define(names), Contains("locked"));
    holder->query("COMMIT");
    rename.get();
  });
}

TEST_CASE("check finds a log that is off or filtered, and a server id of 0", "[check]") {
  on_own_servers({"mysql84"}, {"--skip-log-bin", "--server-id=0"}, [](Server& server) {
    CHECK_THAT(Trial(server).expect(2, "check").out, Contains("the binary log is off") && Contains("server_id is 0"));
  });
  on_own_servers({"mariadb"}, {"--binlog-ignore-db=app1"}, [](Server& server) {
    Trial trial(server);
    trial.create_counters(1);
    CHECK_THAT(trial.expect(2, "check").out, Contains("remove binlog-ignore-db") && Contains("TRUNCATE"));
  });
}

TEST_CASE("check refuses a replica that does not log what it applies", "[check]") {
  on_own_servers(resuming_kinds(), {"--log-slave-updates=OFF"}, [](Server& server) {
    Trial trial(server);
    trial.create_counters(1);
    trial.expect(0, "check");
    const Server primary(server.kind());
    if (server.is_mariadb()) primary.script("mysql", "RESET MASTER");  // Its CREATE USER would stop the replica.
    trial.sql(fmt::format(
        server.kind() == "mysql84"
            ? fmt::runtime("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}")
            : fmt::runtime("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'reader',"
                           "MASTER_PASSWORD = '{}'; START SLAVE"),
        primary.port(), Server::password));
    REQUIRE(eventually([&] { return trial.command("check").code == 2; }));
    CHECK_THAT(trial.once(2).err, Contains("does not log what it applies"));
  });
}

TEST_CASE("check names tables without a key, cascades that are not logged, and names that match nothing", "[check]") {
  on_servers(all_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql(
        "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE bag (v INT);"
        "CREATE TABLE child (id INT PRIMARY KEY, p INT, q INT, CONSTRAINT strict_one FOREIGN KEY (q) REFERENCES parent "
        "(id),"
        "CONSTRAINT to_parent FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)");
    for (const std::string& text : {trial.expect(0, "check").out, trial.once().err}) {
      CHECK_THAT(text, Contains("bag has no key") && !Contains("strict_one"));
      CHECK(contains(text, R"("to_parent" (ON DELETE CASCADE))") == (server.kind() != "mysql9"));
    }
    trial.settings = "tables = ['parent', 'chlid', 'later_*']";
    CHECK_THAT(trial.expect(2, "check").out,
               Contains("the nearest table is " + trial.db() + ".child") && Contains("1 error"));
  });
}

TEST_CASE("column rules fail closed", "[check]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server);
    trial.sql("CREATE TABLE orders (id INT PRIMARY KEY, card_number TEXT); INSERT INTO orders VALUES (1, '4111')");
    const auto [rule, message] = GENERATE(table<std::string, std::string>({
        {"[pipeline.table.orders]\nexclude_columns = ['card_numbr']", R"(the nearest column is "card_number")"},
        {"[pipeline.table.order]\nexclude_columns = ['card_number']", "matches no captured table"},
        {"[pipeline.table.orders]\nexclude_columns = ['id']", "part of the key"},
        {"[pipeline.table.'*']\ninclude_columns = ['card_number']", "part of the key"},
    }));
    trial.settings = rule;
    CHECK_THAT(trial.expect(2, "check").out, Contains(message));
    CHECK_THAT(trial.once(2).err, Contains(message));
    CHECK(trial.events().empty());
  });
}

// Amazon's own procedure cannot be had here, so this one has its documented name and result.
TEST_CASE("on Amazon RDS check reads the retention and advises in its terms", "[check]") {
  on_own_servers({"mysql84"}, {"--binlog-format=MIXED"}, [](Server& server) {
    Trial trial(server);
    server.script("mysql",
                  "CREATE TABLE rds_settings (name TEXT, value TEXT, description TEXT);"
                  "INSERT INTO rds_settings VALUES ('source delay', '0', ''), ('binlog retention hours', NULL, '');"
                  "CREATE PROCEDURE rds_show_configuration() SELECT * FROM rds_settings;"
                  "GRANT EXECUTE ON PROCEDURE rds_show_configuration TO reader");
    CHECK_THAT(trial.expect(2, "check").out,
               Contains("binlog retention hours is NULL") &&
                   Contains("CALL mysql.rds_set_configuration('binlog retention hours', 168)") &&
                   Contains("in the DB parameter group") && !Contains("SET PERSIST"));
    server.script("mysql", "UPDATE rds_settings SET value = '168'; RENAME TABLE rds_settings TO rds_configuration");
    CHECK_THAT(trial.expect(2, "check").out, Contains("kept for 7d") && !Contains("rds_set_configuration"));
  });
}

TEST_CASE("a wildcard gets a warning where the server hides tables from the account", "[check]") {
  on_each({"mariadb", "mysql84"}, {"log", "timestamp"}, [](AnyTrial& trial) {
    trial.create_items(1, "item_seen");
    trial.create_items(1, "item_hidden");
    trial.sql(
        fmt::format("CREATE USER few_{0} IDENTIFIED BY 'x'; GRANT SELECT ON item_seen TO few_{0};"
                    "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO few_{0}",
                    trial.db()));
    trial.url = fmt::format("mysql://few_{0}:x@127.0.0.1:{1}/{0}", trial.db(), port_of(trial.host()));
    const std::string settings = trial.settings;
    trial.settings = settings + "tables = ['item_seen', '*.item_seen']";
    CHECK_THAT(trial.expect(0, "check").out, !Contains("left out unseen"));
    trial.settings = settings + "tables = ['item_*']";
    CHECK_THAT(trial.once().err, Contains("item_* may match others that are left out unseen"));
    CHECK_THAT(run_tailrace({"init", trial.url}).out, Contains("left out unseen"));
    trial.sql(fmt::format("GRANT SELECT ON {0}.* TO few_{0}", trial.db()));
    CHECK_THAT(trial.expect(0, "check").out, !Contains("left out unseen") && Contains("2 tables"));
  });
}

}  // namespace tailrace::test
