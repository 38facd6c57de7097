#include <fmt/core.h>

#include <csignal>

#include "tests/strategies/log/postgres/support.h"

namespace tailrace::test::wal {
namespace {

constexpr const char* tables_to_alter = R"(
  CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (n int, m mood[]);
  CREATE TABLE t (id int PRIMARY KEY, n int, at timestamp, p pair);
  INSERT INTO t VALUES (1, 1, '2026-01-02', ROW(1, '{calm}'));
  CREATE TABLE ev (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE ev_a PARTITION OF ev FOR VALUES FROM (0) TO (10);
  CREATE TABLE ev_b PARTITION OF ev FOR VALUES FROM (10) TO (20);
  INSERT INTO ev VALUES (1), (11);)";

// Statements on one table, each of which is valid after those before it.
class RandomHistory {
 public:
  explicit RandomHistory(unsigned seed) : random_(seed) {}

  std::string next() {
    const std::string old = columns_.empty() ? "" : columns_[random_() % columns_.size()];
    const std::string alter = "ALTER TABLE " + table_;
    switch (random_() % (old.empty() ? 3 : 14)) {
      case 0: return fmt::format("{} ADD {} int;", alter, add());
      case 1: return fmt::format("{} ADD {} int DEFAULT {};", alter, add(), ++count_);
      case 2: return fmt::format("{} ADD {} int DEFAULT {};", alter, add(), random_() % 4 == 0 ? "random() * 99" : "7");
      case 3: std::erase(columns_, old); return fmt::format("{} DROP {};", alter, old);
      case 4: {
        const std::string name = add();
        std::erase(columns_, old);
        return fmt::format("{} RENAME {} TO {};", alter, old, name);
      }
      case 5: return rare(alter, old);
      case 6:
      case 7: return fmt::format("UPDATE {} SET {} = {} WHERE id % 2 = {};", table_, old, ++count_, random_() % 2);
      case 8: return fmt::format("DELETE FROM {0} WHERE id = (SELECT min(id) FROM {0});", table_);
      default: return fmt::format("INSERT INTO {0} (id, {1}) VALUES ({2}, {2});", table_, old, ++count_);
    }
  }

 private:
  // From few names, so that they come back.
  std::string add() {
    std::string name = "c0";
    while (std::ranges::count(columns_, name) > 0) name = fmt::format("c{}", random_() % (columns_.size() + 2));
    return columns_.emplace_back(name);
  }

  std::string rare(const std::string& alter, const std::string& column) {
    switch (random_() % 6) {
      case 0: return fmt::format("{0} ALTER {1} TYPE int USING {1} + 1;", alter, column);
      case 1: return fmt::format("{} ALTER {} TYPE bigint;", alter, column);
      case 2: return fmt::format("TRUNCATE {};", table_);
      case 3: return fmt::format("VACUUM FULL {};", table_);
      case 4: return fmt::format("{} ALTER {} SET DEFAULT 5;", alter, column);
      default: table_ = table_ == "t" ? "u" : "t"; return fmt::format("{} RENAME TO {};", alter, table_);
    }
  }

  std::mt19937 random_;
  std::string table_ = "t";
  Words columns_;
  int count_ = 0;
};

}  // namespace

TEST_CASE("rows are decoded as the table was, with renames and fills, however far behind the reader is", "[wal][ddl]") {
  on_both_versions([](AnyTrial& trial) {
    trial.sql(
        "CREATE TABLE t (id int PRIMARY KEY, a varchar(5), b text, gone int); ALTER TABLE t REPLICA IDENTITY FULL;"
        "INSERT INTO t VALUES (1, 'a', 'b', 0)");
    trial.begin();
    const Events events = after(trial, R"(
      INSERT INTO t VALUES (2, 'a', 'b', 0);
      ALTER TABLE t ADD tags text[] NOT NULL DEFAULT '{x,"y z"}', ADD since timestamptz DEFAULT '2026-01-02 03:04+01', ADD plain int;
      ALTER TABLE t ALTER since SET DEFAULT now();
      UPDATE t SET plain = 1 WHERE id = 1;
      BEGIN;
      ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t DROP gone, ALTER c TYPE varchar(9);
      UPDATE t SET c = 'ninechars' WHERE id = 2;
      COMMIT;
      ALTER TABLE t RENAME TO u;
      DELETE FROM u WHERE id = 1;
      ALTER TABLE u ADD last boolean DEFAULT true;)");
    REQUIRE(ops_of(events) == "c ddl u ddl u ddl d ddl");
    CHECK(events[0].after == R"({"id":2,"a":"a","b":"b","gone":0})");
    CHECK(json_at(events[1].line, "/schema/columns/4/fill") == R"("{x,\"y z\"}")");
    CHECK(json_at(events[1].line, "/schema/columns/5/fill") == R"("2026-01-02T02:04:00Z")");
    CHECK(json_at(events[1].line, "/schema/columns/6/fill") == "null");
    CHECK_THAT(events[3].line,
               Contains(R"("renamed_from":"a")") && Contains(R"("renamed_from":"b")") && Contains("varying(9)"));
    CHECK(json_at(events[5].line, "/schema/renamed_from/table") == R"("t")");
    trial.require_replay();
  });
}

TEST_CASE("what changes no value is no unlogged change", "[wal][ddl]") {
  on_wal([](AnyTrial& trial) {
    trial.settings += "on_unlogged_change = 'stop'\n";
    trial.sql(tables_to_alter);
    trial.begin();
    CHECK(after(trial, "VACUUM FULL t; CREATE INDEX ON t (n); ALTER TYPE mood ADD VALUE 'new'; ANALYZE").empty());
    CHECK(ops_of(after(
              trial,
              "TRUNCATE ev, t; INSERT INTO ev VALUES (2); INSERT INTO t VALUES (2, 2); ALTER TABLE t ADD x int")) ==
          "t t c c ddl");
    CHECK(ops_of(after(trial, R"(
      BEGIN; TRUNCATE ev, t; INSERT INTO ev VALUES (2), (12); INSERT INTO t VALUES (2, 2); COMMIT;
      BEGIN; SAVEPOINT s; CREATE TABLE ev_c PARTITION OF ev DEFAULT; INSERT INTO ev VALUES (50); COMMIT;)")) ==
          "t t c c c c");
    CHECK(ops_of(after(trial, "ALTER TABLE ev ADD y int DEFAULT 4; ALTER TABLE t ALTER n SET NOT NULL")) == "ddl ddl");
    const Events rekeyed = after(
        trial, "CREATE UNIQUE INDEX i ON t (n); ALTER TABLE t REPLICA IDENTITY USING INDEX i; UPDATE t SET id = 3");
    CHECK(rekeyed.back().key == R"({"n":2})");
    trial.require_replay();
  });
}

TEST_CASE("every kind of unlogged change has its table read again", "[wal][ddl]") {
  on_both_versions([](AnyTrial& trial) {
    trial.settings += reread;
    trial.sql(tables_to_alter);
    trial.begin();
    const std::string publication = slot(trial, "slot_name");
    // One for each of the two tables.
    // NOLINTBEGIN(bugprone-suspicious-missing-comma): long ones take two lines.
    std::vector<std::string> changes = {
        "ALTER TABLE t ALTER n TYPE int USING n + 1; TRUNCATE ev_a",
        "ALTER TABLE t ADD serial serial; ALTER TABLE ev DETACH PARTITION ev_b",
        "SET TimeZone = 'UTC'; ALTER TABLE t ALTER at TYPE timestamptz; ALTER TABLE ev ATTACH PARTITION ev_b FOR "
        "VALUES FROM (10) TO (20)",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'; CREATE TABLE ev_c PARTITION OF ev DEFAULT; INSERT INTO ev "
        "VALUES (50); DROP TABLE ev_c",
        "ALTER TYPE pair ADD ATTRIBUTE z int; BEGIN; CREATE TABLE ev_d AS SELECT 60 AS id; ALTER TABLE ev_d ALTER id "
        "SET NOT NULL; ALTER TABLE ev ATTACH PARTITION ev_d DEFAULT; COMMIT",
        "ALTER TABLE t DROP serial, ADD serial int; UPDATE t SET serial = 9; ALTER TABLE ev DETACH PARTITION ev_d; "
        "UPDATE ev_d SET id = 61; ALTER TABLE ev ATTACH PARTITION ev_d DEFAULT",
        "ALTER TABLE t ADD g int GENERATED ALWAYS AS (n * 2) STORED; DROP TABLE ev_d",
        fmt::format("ALTER PUBLICATION {0} SET (publish = 'insert'); UPDATE t SET n = 7; DELETE FROM ev", publication),
        fmt::format("ALTER PUBLICATION {0} SET TABLE t WHERE (id > 5); UPDATE t SET n = 8; INSERT INTO ev VALUES (3)",
                    publication)};
    if (trial.host().kind() == "postgres18") {
      changes = {changes[0], "ALTER TABLE t ADD v int GENERATED ALWAYS AS (n) VIRTUAL; DROP TABLE ev_b",
                 "ALTER TABLE t ADD s int GENERATED ALWAYS AS (n) STORED; ALTER TABLE ev ADD r float8 DEFAULT random()",
                 "ALTER TABLE t ALTER s SET EXPRESSION AS (-n); TRUNCATE ev_a"};
    }
    // NOLINTEND(bugprone-suspicious-missing-comma)
    for (const std::string& change : changes) {
      INFO(change);
      const Events events = after(trial, change);
      CHECK(std::ranges::count(events, "t", &Event::op) == 2);
      trial.require_replay();
    }
  });
}

TEST_CASE("an unlogged change is noticed though the catalog has come to look harmless", "[wal][ddl]") {
  on_both_versions([](AnyTrial& trial) {
    trial.settings += reread;
    trial.sql(tables_to_alter);
    trial.begin();
    // Each has one for each of the two tables.
    for (const char* change : {
             R"(BEGIN; TRUNCATE ev; INSERT INTO ev VALUES (2), (12); TRUNCATE ev_a; COMMIT;
                BEGIN; TRUNCATE t; INSERT INTO t VALUES (1); ALTER TABLE t ADD r float8 DEFAULT random(); COMMIT;
                ALTER TABLE t ALTER r DROP DEFAULT)",
             R"(BEGIN; TRUNCATE ev; INSERT INTO ev VALUES (2); TRUNCATE ev_a; INSERT INTO ev VALUES (3); COMMIT;
                ALTER TYPE mood RENAME VALUE 'calm' TO 'still'; UPDATE t SET p = ROW(1, '{still}');
                ALTER TYPE mood RENAME VALUE 'still' TO 'calm')",
             R"(BEGIN; SAVEPOINT s; CREATE TABLE ev_c PARTITION OF ev DEFAULT; INSERT INTO ev VALUES (50);
                TRUNCATE ev_c; COMMIT; INSERT INTO ev VALUES (51);
                ALTER TYPE pair ADD ATTRIBUTE z int; UPDATE t SET n = 2; ALTER TYPE pair DROP ATTRIBUTE z)",
             R"(CREATE TABLE ev_d (id int PRIMARY KEY); INSERT INTO ev_d VALUES (20);
                ALTER TABLE ev ATTACH PARTITION ev_d FOR VALUES FROM (20) TO (30); DELETE FROM ev_d; VACUUM ev_d;
                ALTER TYPE mood RENAME VALUE 'calm' TO 'still'; ALTER TYPE mood RENAME VALUE 'still' TO 'calm')"}) {
      INFO(change);
      const Events events = after(trial, change);
      CHECK(std::ranges::count_if(events, [](const Event& event) { return contains(event.line, "reread"); }) == 2);
      trial.require_replay();
    }
  });
}

TEST_CASE("a stop at a transaction's end leaves the position before it", "[wal][ddl]") {
  on_wal([](AnyTrial& trial) {
    const std::string warning = trial.settings;
    trial.settings += "on_unlogged_change = 'stop'\n";
    trial.sql(tables_to_alter);
    trial.begin();
    static_cast<void>(trial.new_events());
    trial.sql(
        "UPDATE t SET n = 2; BEGIN; UPDATE t SET n = 3; TRUNCATE ev; INSERT INTO ev VALUES (2); TRUNCATE ev_a; COMMIT");
    for (int i = 0; i < 2; ++i) CHECK_THAT(trial.once(3).err, Contains("cannot go on with public.ev"));
    CHECK(ops_of(trial.new_events()) == "u");
    trial.settings = warning;
    CHECK(ops_of(after(trial, "")) == "u t c drift");
  });
}

TEST_CASE("what does not keep rows apart is not their key", "[wal][ddl]") {
  on_both_versions([](AnyTrial& trial) {
    trial.sql("CREATE TABLE t (id int PRIMARY KEY, n int); ALTER TABLE t REPLICA IDENTITY FULL");
    trial.begin();
    CHECK(after(trial, "INSERT INTO t VALUES (1, 1); REINDEX TABLE CONCURRENTLY t").at(0).key == R"({"id":1})");
    CHECK(ops_of(after(trial,
                       "ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 2); DELETE FROM t WHERE n = 2;"
                       "ALTER TABLE t ADD PRIMARY KEY (id)")) == "ddl c d ddl");
    trial.require_replay();
    if (trial.host().kind() != "postgres18") return;
    const Events events = after(trial, R"(
      CREATE TABLE u (k int UNIQUE); ALTER TABLE u REPLICA IDENTITY FULL; INSERT INTO u VALUES (NULL), (NULL);
      ALTER TABLE u ADD NOT NULL k NOT VALID)");
    CHECK(json_at(events.at(0).line, "/schema/columns/0/nullable") == "true");
    trial.require_replay();
  });
}

TEST_CASE("an unlogged change warns or stops, until the table is read again", "[wal][ddl]") {
  on_wal([](AnyTrial& trial) {
    trial.sql(tables_to_alter);
    trial.begin();
    const std::string change =
        "UPDATE t SET n = 2; ALTER TABLE t ALTER n TYPE int USING n * 10; UPDATE t SET at = NULL";
    CHECK(ops_of(after(trial, change)) == "u drift u");
    CHECK_THAT(trial.status("/warnings"), Contains("public.t has drifted") && Contains("\\\"n\\\""));
    trial.settings += "on_unlogged_change = 'stop'\n";
    trial.sql(change);
    for (int i = 0; i < 2; ++i)
      CHECK_THAT(trial.once(3).err, Contains("cannot go on with public.t") && Contains("tailrace snapshot"));
    CHECK(ops_of(trial.new_events()) == "u");
    trial.expect(0, "snapshot", {"t"});
    trial.once();
    trial.require_replay();
    CHECK(trial.status("/warnings") == "[]");
  });
}

TEST_CASE("tables are followed as they swap names, leave the captured set and enter it", "[wal][ddl]") {
  on_wal([](AnyTrial& trial) {
    trial.settings += "snapshot = 'never'\n";
    trial.sql("CREATE SCHEMA aside; CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL)");
    trial.begin();
    for (const char* change :
         {"INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); ALTER TABLE b RENAME TO c; ALTER TABLE a RENAME TO b; "
          "INSERT INTO b VALUES (3)",
          "ALTER TABLE b RENAME TO x; ALTER TABLE c RENAME TO b; ALTER TABLE x RENAME TO c",
          "CREATE TABLE aside.b (id int PRIMARY KEY, v text); INSERT INTO aside.b VALUES (4, 'new'); DROP TABLE b; "
          "ALTER TABLE aside.b SET SCHEMA public",
          "ALTER TABLE c SET SCHEMA aside; INSERT INTO aside.c VALUES (5); ALTER TABLE aside.c SET SCHEMA public",
          "INSERT INTO b VALUES (6); DROP TABLE b; ALTER TABLE c SET SCHEMA aside; CREATE TABLE d (id int PRIMARY "
          "KEY); INSERT INTO d VALUES (7)"}) {
      INFO(change);
      CHECK_THAT(ops_of(after(trial, change)), !Contains("drift"));
      trial.require_replay();
    }
    CHECK(trial.value("SELECT string_agg(tablename, ' ') FROM pg_publication_tables") == "d");
  });
}

TEST_CASE("a column rule follows its column through renames, and keeps it out of fills", "[wal][ddl]") {
  on_wal([](AnyTrial& trial) {
    trial.settings += std::string(reread) + "[pipeline.table.'t*']\nexclude_columns = ['secret*']\n";
    trial.sql(
        "CREATE TABLE t (id int PRIMARY KEY, secret text, secret2 text); ALTER TABLE t REPLICA IDENTITY FULL;"
        "CREATE TABLE t2 (id int PRIMARY KEY, secret text); INSERT INTO t VALUES (1, 'classified', 'classified')");
    trial.begin();
    after(trial, R"(
      ALTER TABLE t RENAME secret TO plain; ALTER TABLE t ADD secret text DEFAULT 'classified'; UPDATE t SET id = 2;
      ALTER TABLE t RENAME secret2 TO brief; UPDATE t SET id = 3; ALTER TABLE t DROP brief;
      ALTER TABLE t RENAME TO u; UPDATE u SET id = 4;)");
    trial.expect(0, "snapshot", {"u"});
    trial.once();
    CHECK(afters_of(trial.events(), "r").back() == R"({"id":4})");
    CHECK_THAT(harness::read_file(trial.path("events.jsonl")), !Contains("classified"));
  });
}

TEST_CASE("random DDL and changes give the table, behind the server and alongside it", "[wal][ddl]") {
  const std::string chosen = harness::environment("TAILRACE_SEED");
  const unsigned seed = parse_number<unsigned>(chosen).value_or(1);
  on_wal([&](AnyTrial& trial) {
    trial.settings += reread;
    trial.sql("CREATE TABLE t (id int PRIMARY KEY)");
    trial.begin();
    RandomHistory history(seed);
    const auto some = [&](unsigned count) {
      std::string script;
      for (unsigned i = 0; i < count; ++i) script += history.next() + "\n";
      return script;
    };
    for (unsigned round = 0; round < 12; ++round) {
      const std::string script = some(4 + round);
      INFO(script);
      after(trial, script);
      trial.require_replay();
    }
    const std::unique_ptr<Process> process = trial.start_running();
    const auto session = trial.host().session(trial.db());
    for (int i = 0; i < 100; ++i) session->query(history.next());
    trial.await_replay(*process);
  });
}

}  // namespace tailrace::test::wal
