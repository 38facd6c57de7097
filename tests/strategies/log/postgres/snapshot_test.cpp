#include <fmt/core.h>

#include <atomic>
#include <csignal>

#include "tests/harness/proxy.h"
#include "tests/strategies/log/postgres/support.h"

namespace tailrace::test::wal {
namespace {

constexpr const char* documents = R"(
  CREATE TABLE doc (id int PRIMARY KEY, version int, body text);
  ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
  INSERT INTO doc SELECT n, 0, repeat(n || ' ', 1500) FROM generate_series(1, 300) n;)";

// Runs `changes` once, between the snapshot that a read takes and its SELECT from `table`.
void during_a_read(AnyTrial& trial, harness::Proxy& proxy, const std::string& table, const std::string& changes) {
  change_port(trial, proxy.port());
  trial.url += "?ssl-mode=disabled";
  proxy.before(fmt::format(R"("{}" WHERE true)", table),
               [&trial, changes, done = std::make_shared<std::atomic<bool>>()] {
                 if (!done->exchange(true)) trial.sql(changes);
               });
}

}  // namespace

TEST_CASE("changes that a chunk has not seen are laid over it, with the large values that they leave out",
          "[wal][snapshot]") {
  on_both_versions([](AnyTrial& trial) {
    trial.sql(documents);
    harness::Proxy proxy(port_of(trial.host()));
    // Rows in the first chunk change, leave it, and come into it from one that is yet to be read.
    during_a_read(trial, proxy, "doc", R"(
      UPDATE doc SET version = 1 WHERE id IN (1, 299); DELETE FROM doc WHERE id = 2;
      UPDATE doc SET id = -3 WHERE id = 3; UPDATE doc SET id = 2 WHERE id = 300; UPDATE doc SET id = 0 WHERE id = 2;)");
    trial.begin();
    trial.once();
    const Events events = trial.events();
    CHECK_THAT(ops_of(events), Catch::StartsWith("ddl u u d u u u r"));
    require_rising_versions(events, false);
    trial.require_replay(events);
  });
}

TEST_CASE("a table without a key gets each change once, whether or not its read saw it", "[wal][snapshot]") {
  on_wal([](AnyTrial& trial) {
    trial.sql("CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (1), (1)");
    harness::Proxy proxy(port_of(trial.host()));
    during_a_read(trial, proxy, "bag", "INSERT INTO bag VALUES (2)");
    trial.begin();
    trial.once();
    CHECK(ops_of(trial.new_events()) == "ddl r r snapshot_end c");
    // These commit after the stream has stopped for the read, and before its snapshot.
    proxy.before("IN ACCESS SHARE MODE", [&trial, done = std::make_shared<std::atomic<bool>>()] {
      if (!done->exchange(true)) trial.sql("INSERT INTO bag VALUES (3); DELETE FROM bag WHERE n = 2");
    });
    trial.expect(0, "snapshot", {"bag"});
    trial.once();
    trial.once();
    CHECK(ops_of(trial.new_events()) == "t r r r snapshot_end");
    trial.require_replay();
  });
}

TEST_CASE("keyless tables and generated columns come right under load and kills", "[wal][snapshot]") {
  on_wal([](AnyTrial& trial) {
    trial.sinks += "checkpoint_interval = '1ms'\n";
    trial.sql(R"(
      CREATE TABLE bag AS SELECT n % 50 AS n, 0 AS version FROM generate_series(1, 500) n;
      ALTER TABLE bag REPLICA IDENTITY FULL;
      CREATE TABLE gen (id int PRIMARY KEY, version int, twice int GENERATED ALWAYS AS (version * 2) STORED);
      INSERT INTO gen SELECT n, 0 FROM generate_series(1, 2000) n;)");
    trial.expect(0, "install");
    {
      const Writers writers(trial.host(), trial.db(), 1, [](sql::Session& session, std::mt19937& random) {
        session.query(fmt::format(
            "UPDATE gen SET version = version + 1 WHERE id IN (1, {}); UPDATE bag SET version = version + 1 "
            "WHERE ctid = (SELECT min(ctid) FROM bag); SELECT pg_sleep(0.005)",
            random() % 2000));
      });
      for (int i = 0; i < 4; ++i) {
        const std::unique_ptr<Process> process = trial.start_running();
        writers.await_writes(10 + (15 * i));
        process->stop(SIGKILL);
      }
      // It ends, although one row is owed again all the time.
      trial.once();
    }
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("too many owed rows have the table read over, and without a key they are an unlogged change",
          "[wal][snapshot]") {
  on_wal([](AnyTrial& trial) {
    trial.sql(R"(
      CREATE TABLE gen (id text PRIMARY KEY, size int GENERATED ALWAYS AS (length(id)) STORED);
      CREATE TABLE bag (n int, twice int GENERATED ALWAYS AS (n * 2) STORED); ALTER TABLE bag REPLICA IDENTITY FULL;)");
    CHECK_THAT(trial.begin().err, Contains(R"(leaves out the generated column "twice")"));
    const Events events = after(trial, "INSERT INTO gen SELECT repeat('k', 500) || n FROM generate_series(1, 500) n");
    CHECK_THAT(ops_of(events), Catch::EndsWith("r r snapshot_end") && !Contains(" t "));
    trial.require_replay();
    CHECK(ops_of(after(trial, "INSERT INTO bag VALUES (1), (2)")) == "c drift c");
  });
}

TEST_CASE("a snapshot waits for a commit that is in the log and not yet visible", "[wal][snapshot]") {
  on_own_server("postgres", {"synchronous_standby_names=absent", "synchronous_commit=local"},
                [](harness::Postgres&, AnyTrial& trial) {
                  trial.sinks += "checkpoint_interval = '1ms'\n";
                  trial.create_items(1);
                  trial.begin();
                  const std::unique_ptr<Process> process = trial.start_running();
                  trial.sql(trial.bump("true"));
                  trial.await(*process, R"("after":{"id":1,"version":1)");
                  const auto session = trial.host().session(trial.db());
                  const std::string pid = session->value("SET synchronous_commit = on; SELECT pg_backend_pid()");
                  std::jthread writer([&] { session->query(trial.bump("true")); });
                  // Now and then the server describes a table anew, and then the change itself has to wait.
                  CHECK(eventually([&] {
                    return contains(harness::read_file(trial.path("events.jsonl")) + process->err(),
                                    R"("version":2)") ||
                           contains(process->err(), "synchronous standby");
                  }));
                  trial.command("snapshot", {"items"});
                  CHECK(eventually([&] { return contains(process->err(), "synchronous standby"); }));
                  trial.sql("SELECT pg_cancel_backend(" + pid + ")");
                  writer.join();
                  trial.await(*process, R"("reason":"reread")");
                  trial.await_replay(*process);
                  require_rising_versions(trial.events(), false);
                });
}

}  // namespace tailrace::test::wal
