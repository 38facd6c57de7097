#include <fmt/core.h>

#include <csignal>

#include "tests/strategies/log/postgres/support.h"

namespace tailrace::test::wal {
namespace {

std::string published(const AnyTrial& trial) {
  return trial.value("SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_publication_tables");
}

}  // namespace

TEST_CASE("install and uninstall are idempotent, and a DBA can run their dry runs", "[wal][install]") {
  on_both_versions([](AnyTrial& trial) {
    trial.create_items(2);
    trial.sql("CREATE TABLE other (n int)");
    trial.settings += "tables = ['item*']\n";
    trial.url = trial.host().reader_url(trial.db());
    CHECK_THAT(trial.once(2).err, Contains("not installed") && Contains("--dry-run"));
    CHECK_THAT(trial.expect(2, "check").out, Contains("not installed"));
    CHECK_THAT(trial.expect(2, "install").err, Contains("permission denied") && Contains("--dry-run"));
    const std::string script = trial.expect(0, "install", {"--dry-run"}).out;
    CHECK(slot(trial, "count(*)") == "0");
    trial.sql(script);
    CHECK(published(trial) == "items");
    CHECK_THAT(trial.expect(0, "install").out, Contains("nothing to create"));
    CHECK_THAT(trial.expect(0, "check").out, Contains("of log") && Contains("max_slot_wal_keep_size"));
    trial.once();
    trial.create_items(1, "items_too");
    CHECK_THAT(trial.once(2).err, Contains("items_too is not published"));
    trial.sql(trial.expect(0, "install", {"--dry-run"}).out + trial.bump("true"));
    trial.once();
    trial.require_replay();
    CHECK_THAT(trial.expect(2, "uninstall").err, Contains("must be owner"));
    trial.once();
    trial.sql(trial.expect(0, "uninstall", {"--dry-run"}).out);
    CHECK_THAT(trial.expect(0, "uninstall").out, Contains("nothing to remove"));
    CHECK(slot(trial, "count(*)") + published(trial) == "0");
  });
}

TEST_CASE("a table whose writes would fail once it is published is refused", "[wal][install]") {
  on_both_versions([](AnyTrial& trial) {
    const bool is_newest = trial.host().kind() == "postgres18";
    trial.sql(R"(
      CREATE TABLE fine (id int PRIMARY KEY);
      CREATE TABLE bag (n int UNIQUE NOT NULL);
      CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
      CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
      CREATE TABLE unindexed (id int NOT NULL); CREATE UNIQUE INDEX i ON unindexed (id);
      ALTER TABLE unindexed REPLICA IDENTITY USING INDEX i; DROP INDEX i;
      CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
      CREATE TABLE root (n int) PARTITION BY LIST (n); ALTER TABLE root REPLICA IDENTITY FULL;
      CREATE TABLE leaf PARTITION OF root DEFAULT;)");
    trial.sql(is_newest ? "CREATE TABLE derived (a int, b int GENERATED ALWAYS AS (a) VIRTUAL); ALTER TABLE derived "
                          "REPLICA IDENTITY FULL"
                        : "CREATE TABLE derived (a int, b int GENERATED ALWAYS AS (a) STORED PRIMARY KEY)");
    const std::string refusal = trial.expect(2, "run", {"--once", "--install"}).err;
    for (const char* table : {"bag", "deferred", "nothing", "unindexed", "leaf"})
      CHECK_THAT(refusal, Contains(fmt::format(R"(ALTER TABLE "public"."{}" REPLICA IDENTITY FULL;)", table)));
    CHECK_THAT(refusal, Contains("scratch is unlogged") && Contains("public.derived has") && !Contains("fine"));
    trial.expect(2, "install");
    CHECK(trial.value("SELECT count(*) FROM pg_publication") + slot(trial, "count(*)") == "00");
  });
}

TEST_CASE("a table without a replica identity is kept out of the publication until it has one", "[wal][install]") {
  on_wal([](AnyTrial& trial) {
    trial.settings += reread;
    trial.create_items(2);
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql("CREATE TABLE bag AS SELECT 1 AS n; ALTER TABLE items DROP CONSTRAINT items_pkey");
    REQUIRE(eventually(
        [&] { return published(trial).empty() && contains(process->err(), "bag has no replica identity"); }));
    trial.sql("UPDATE bag SET n = 2;" + trial.bump("id = 1"));
    CHECK_THAT(trial.status("/warnings"), Contains("public.bag") && Contains("public.items"));
    trial.sql("ALTER TABLE bag REPLICA IDENTITY FULL; ALTER TABLE items ADD PRIMARY KEY (id)");
    trial.await_replay(*process);
  });
}

TEST_CASE("a new table is published only once the transactions that have written to it have ended", "[wal][install]") {
  on_wal([](AnyTrial& trial) {
    trial.create_items(1);
    trial.begin();
    trial.create_items(1, "later");
    const auto writer = trial.host().session(trial.db());
    writer->query("BEGIN;" + trial.insert(2, "later"));
    const std::unique_ptr<Process> process = trial.start_running();
    REQUIRE(eventually([&] { return contains(process->err(), "cannot keep the publication up to date yet"); }));
    trial.sql(trial.insert(7));
    trial.await(*process, R"("after":{"id":7,)");
    writer->query("COMMIT");
    trial.await_replay(*process);
  });
}

TEST_CASE("check names what the server and the account lack", "[wal][install]") {
  on_own_server("postgres", {"wal_level=replica", "max_replication_slots=0"}, [](harness::Postgres&, AnyTrial& trial) {
    trial.create_items(1);
    trial.sql("ALTER ROLE reader NOREPLICATION; ALTER TABLE items ENABLE ROW LEVEL SECURITY");
    trial.url = trial.host().reader_url(trial.db());
    trial.settings += "tables = ['items', 'itemz']\n[pipeline.table.items]\nexclude_columns = ['notes']\n";
    CHECK_THAT(trial.expect(2, "check").out,
               Contains("SET wal_level = logical") && Contains("SET max_replication_slots") &&
                   Contains("ALTER ROLE \"reader\" REPLICATION") && Contains("BYPASSRLS") &&
                   Contains("the nearest table is public.items") && Contains("\"notes\""));
  });
}

TEST_CASE("a run without a state leaves no slot behind", "[wal][install]") {
  on_wal([](AnyTrial& trial) {
    trial.create_items(1);
    const std::unique_ptr<Process> process = start_tailrace({"run", trial.url, "--install"});
    REQUIRE(eventually([&] { return contains(process->out(), R"("op":"ddl")") || !process->is_running(); }));
    trial.sql(trial.insert(2));
    CHECK(eventually([&] { return contains(process->out(), R"("op":"c")") || !process->is_running(); }));
    CHECK(process->stop(SIGINT).code == 0);
    CHECK(slot(trial, "count(*)") + published(trial) == "0");
  });
}

TEST_CASE("uninstall leaves what another state has installed under the same name by another strategy",
          "[wal][install]") {
  on_wal([](AnyTrial& trial) {
    trial.create_items(1);
    trial.create_items(1, "others");
    trial.settings = "tables = ['items']";
    trial.begin();

    AnyTrial namesake(trial.host(), "trigger", "tables = ['others']");
    namesake.url = trial.url;
    namesake.begin();
    for (int times = 0; times < 2; ++times)
      CHECK_THAT(namesake.expect(0, "uninstall").err, Contains("what the log strategy has installed"));
    CHECK(trial.own_triggers().empty());
    trial.sql(trial.insert(2));
    trial.once();
    CHECK(afters_of(trial.events(), "c").size() == 1);

    INFO("its own goes, whatever the config says by now");
    trial.settings += "\nstrategy = 'trigger'";
    trial.expect(0, "install");
    trial.expect(0, "uninstall");
    CHECK(slot(trial, "count(*)") + published(trial) == "0");
  });
}

}  // namespace tailrace::test::wal
