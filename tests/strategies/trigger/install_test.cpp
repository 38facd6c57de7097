#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "sql/shadow.h"
#include "tests/harness/proxy.h"
#include "tests/support/portable.h"

namespace tailrace::test {

using Catch::Contains;

TEST_CASE("install and uninstall are idempotent, and leave the application's triggers alone", "[trigger]") {
  on_each(all_hosts(), {"trigger"}, [](AnyTrial& trial) {
    trial.settings += "tables = ['items']\n";
    trial.create_items(1);
    trial.sql("CREATE TABLE audit (n INT);");
    trial.sql(trial.host().is_postgres()
                  ? "CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES "
                    "(1); RETURN NULL; END';"
                    "CREATE TRIGGER theirs AFTER UPDATE ON items FOR EACH ROW EXECUTE FUNCTION count_it()"
                  : fmt::format("CREATE TRIGGER theirs AFTER UPDATE ON items FOR EACH ROW {}",
                                trial.host().is_sqlite() ? "BEGIN INSERT INTO audit VALUES (1); END"
                                                         : "INSERT INTO audit VALUES (1)"));
    CHECK_THAT(trial.once(2).err, Contains("not installed") && Contains("tailrace install"));
    CHECK_THAT(trial.expect(2, "check").out, Contains("not installed"));
    CHECK_THAT(trial.expect(0, "install", {"--dry-run"}).out, Contains("CREATE TRIGGER"));
    CHECK(trial.own_tables().empty());
    trial.expect(0, "install");
    const Words triggers = trial.own_triggers();
    CHECK_THAT(trial.expect(0, "install").out, Contains("nothing to create"));
    trial.expect(0, "check");
    trial.once();
    trial.sql(trial.bump("id = 1"));
    trial.once();
    CHECK(ops_of(trial.events()) == "ddl r snapshot_end u");
    CHECK_THAT(trial.expect(0, "uninstall", {"--dry-run"}).out, Contains("DROP TRIGGER"));
    CHECK(trial.own_triggers() == triggers);
    trial.expect(0, "uninstall");
    CHECK((trial.own_tables().empty() && trial.own_triggers().empty()));
    CHECK_THAT(trial.expect(0, "uninstall").out, Contains("nothing to remove"));
    trial.sql(trial.bump("id = 1"));
    CHECK(trial.value("SELECT count(*) FROM audit") == "2");
    // What was written in between is missed, and that is said.
    trial.begin();
    CHECK(ops_of(trial.events()) == "ddl r snapshot_end u drift");
  });
}

TEST_CASE("a DBA can apply the dry run, and tailrace then needs no DDL privilege", "[trigger]") {
  on_each({"mariadb", "mysql57", "mysql84", "postgres"}, {"trigger"}, [](AnyTrial& trial) {
    trial.url = trial.host().reader_url(trial.db());
    trial.settings += "on_unlogged_change = 'reread'\n";
    trial.create_items(2);
    CHECK_THAT(trial.expect(2, "install").err, Contains("--dry-run") && Contains("GRANT"));
    trial.sql(trial.expect(0, "install", {"--dry-run"}).out);
    trial.once();
    trial.sql(trial.bump("id = 1") + "ALTER TABLE items ADD extra INT; UPDATE items SET extra = 5 WHERE id = 2;");
    CHECK_THAT(trial.once(2).err, Contains("items needs new triggers") && Contains("--dry-run"));
    trial.sql(trial.expect(0, "install", {"--dry-run"}).out + trial.bump("id = 2"));
    trial.once();
    trial.require_replay();
    // MySQL hides triggers from such an account, and a missing one is noticed all the same.
    trial.sql(trial.drop_trigger(trial.own_triggers().back(), "items") + trial.bump("id = 1"));
    trial.once(2);
    trial.sql(trial.expect(0, "install", {"--dry-run"}).out);
    trial.once();
    trial.require_replay();
    // A swap takes the triggers along to a table that is not captured, and that leaves the config.
    trial.settings += "tables = ['items']\n";
    trial.sql(trial.host().is_postgres()
                  ? "ALTER TABLE items RENAME TO old; CREATE TABLE items (LIKE old INCLUDING ALL)"
                  : "CREATE TABLE fresh (id INT PRIMARY KEY, version INT NOT NULL, note VARCHAR(40), updated_at "
                    "TIMESTAMP NULL, extra INT);"
                    "GRANT PROCESS ON *.* TO reader; RENAME TABLE items TO old, fresh TO items");
    trial.once(2);
    trial.sql(trial.expect(0, "install", {"--dry-run"}).out + "DROP TABLE old;");
    trial.once();
    trial.sql(trial.insert(7));
    trial.once();
    if (!trial.host().is_postgres()) trial.sql("REVOKE PROCESS ON *.* FROM reader");
    trial.require_replay();
    trial.settings = "strategy = 'trigger'\ntables = ['other']\n";
    trial.sql(trial.expect(0, "uninstall", {"--dry-run"}).out);
    CHECK((trial.own_tables().empty() && trial.own_triggers().empty()));
  });
}

TEST_CASE("a failed install leaves nothing behind", "[trigger]") {
  on_each({"mariadb", "postgres"}, {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(1, "a");
    trial.create_items(1, "b");
    trial.url = trial.host().reader_url(trial.db());
    trial.sql(
        trial.host().is_postgres()
            ? "GRANT CREATE ON SCHEMA public TO reader; ALTER TABLE a OWNER TO reader"
            : fmt::format("GRANT CREATE, DROP, INSERT, UPDATE, DELETE ON {}.* TO reader; GRANT TRIGGER ON a TO reader",
                          trial.db()));
    CHECK_THAT(trial.expect(2, "install").err, Contains("may not change the triggers"));
    CHECK((trial.own_tables().empty() && trial.own_triggers().empty()));
    trial.sql(trial.bump("id = 1", "a"));
  });
}

TEST_CASE("tables that triggers cannot serve are refused, with the reason", "[trigger]") {
  on_each({"mariadb", "postgres"}, {"trigger"}, [](AnyTrial& trial) {
    const bool postgres = trial.host().is_postgres();
    trial.sql(postgres ? "CREATE UNLOGGED TABLE t (id INT PRIMARY KEY)"
                       : "CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM");
    CHECK_THAT(trial.expect(2, "install").err, Contains("cannot serve") && Contains(postgres ? "unlogged" : "MyISAM"));
    if (!postgres) {
      trial.sql(
          "CREATE TABLE v (id INT, a TIMESTAMP(6) AS ROW START, b TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (a, "
          "b)) WITH SYSTEM VERSIONING");
      CHECK_THAT(trial.expect(2, "install").err, Contains("system period"));
    }
    CHECK(trial.own_tables().empty());
  });
  on_each({"mysql9"}, {"trigger"}, [](AnyTrial& trial) {
    trial.sql(
        "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY, CONSTRAINT to_a FOREIGN KEY (id) "
        "REFERENCES a (id) ON DELETE CASCADE)");
    CHECK_THAT(trial.begin().err, Contains("to_a") && Contains("ON DELETE CASCADE"));
  });
}

TEST_CASE("a table that leaves the config loses its triggers, and an old shadow table is not mistaken", "[trigger]") {
  on_each(dialects(), {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.create_items(1, "other");
    trial.begin();
    const std::size_t both = trial.own_triggers().size();
    trial.settings += "tables = ['items']\n";
    trial.sql(trial.bump("id = 1", "other"));
    trial.once();
    CHECK(trial.own_triggers().size() == both / 2);
    CHECK(json_at(trial.events().back().line, "/schema") == "null");

    // A copy of the config with a state of its own takes the shadow table over.
    trial.top = "state = 'second'\n";
    const std::string sinks = std::exchange(trial.sinks, file_sink("second"));
    trial.sql(trial.bump("id = 1"));
    CHECK_THAT(trial.once().err, Contains("takes over"));
    trial.top.clear();
    trial.sinks = sinks;
    CHECK_THAT(trial.once(3).err, Contains("other state") && Contains("reset"));
    trial.sql("DROP TABLE other");
    trial.expect(0, "position", {"reset"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("an SQLite file that is put back to an earlier time is exit 3", "[trigger]") {
  on_each({"sqlite"}, {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(2);
    trial.begin();
    trial.sql(fmt::format(".backup {}\nALTER TABLE items ADD extra INT", trial.path("backup").string()));
    trial.once();
    trial.sql(trial.bump("id = 1"));
    trial.once();
    trial.sql(fmt::format(".restore {}\n", trial.path("backup").string()) + trial.bump("id = 2") +
              trial.bump("id = 2"));
    CHECK_THAT(trial.once(3).err, Contains("older one"));
    trial.expect(0, "position", {"reset"});
    trial.once();
    // Its triggers are of an earlier generation than the last that was seen.
    trial.sql(trial.bump("id = 1"));
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("pipelines of one name on two databases of a server keep their own triggers", "[trigger]") {
  on_each({"mariadb"}, {"trigger"}, [](AnyTrial& trial) {
    AnyTrial twin(trial.host(), "trigger");
    for (const AnyTrial* each : {&trial, &twin}) {
      each->create_items(1);
      each->begin();
    }
    twin.expect(0, "uninstall");
    CHECK(trial.own_triggers().size() == 3);
  });
}

TEST_CASE("triggers that another connection makes after the look at them are no error", "[trigger]") {
  const bool installs = GENERATE(false, true);
  Host& host = shared_host("mariadb");
  AnyTrial trial(host, "trigger");
  trial.create_items(1);
  trial.begin();
  trial.create_items(1, "young");
  std::filesystem::copy_file(trial.config(), trial.path("direct.toml"));
  harness::Proxy proxy(port_of(host));
  trial.url = through(trial.url, host, proxy.port()) + "?ssl-mode=disabled";
  std::atomic<int> code = -1;
  // Under which triggers are made.
  const std::string lock =
      fmt::format("{:012x}", sql::table_number({.table = sql::shadow_prefix("p", trial.db()) + " DDL"}));
  proxy.before(lock, [&] {
    if (code == -1) code = run_tailrace({"install", trial.path("direct.toml")}).code;
  });
  trial.expect(0, "run", installs ? Words{"--once", "--install"} : Words{"--once"});
  proxy.before("", {});
  CHECK(code == 0);
  trial.sql(trial.bump("id = 1", "young"));
  trial.once();
  trial.require_replay();
}

TEST_CASE("rows that come, change and go between the making of two triggers are not left at a sink", "[trigger]") {
  on_each({"mariadb", "mysql84"}, {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.begin();
    harness::Proxy proxy(port_of(trial.host()));
    trial.url = through(trial.url, trial.host(), proxy.port()) + "?ssl-mode=disabled";
    trial.sql("CREATE TABLE young (id INT PRIMARY KEY, n INT); INSERT INTO young VALUES (0, 0)");
    std::atomic<int> made = 0;
    proxy.before("CREATE TRIGGER", [&] {
      trial.sql(fmt::format(
          "INSERT INTO young VALUES ({0}, 0), (-{0}, 0); UPDATE young SET n = n + 1; DELETE FROM young WHERE id = -{0}",
          ++made));
    });
    trial.once();
    proxy.before("", {});
    CHECK(made == 3);
    trial.require_replay();
  });
}

}  // namespace tailrace::test
