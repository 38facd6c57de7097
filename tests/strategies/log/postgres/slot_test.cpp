#include <fcntl.h>
#include <fmt/core.h>

#include <csignal>

#include "core/file.h"
#include "tests/harness/proxy.h"
#include "tests/strategies/log/postgres/support.h"
#include "tests/support/sanitizers.h"

namespace tailrace::test::wal {
namespace {

std::string log_end(const AnyTrial& trial) { return trial.value("SELECT pg_current_wal_lsn()"); }

// Nothing but the test writes to its log.
void on_quiet_server(const std::function<void(AnyTrial&)>& test) {
  on_own_server("postgres", {"autovacuum=off"}, [&](harness::Postgres&, AnyTrial& trial) { test(trial); });
}

// In another database.
void write_elsewhere(const AnyTrial& trial, int megabytes) {
  trial.host()
      .session("postgres")
      ->query(fmt::format("SELECT pg_logical_emit_message(true, 'noise', repeat('x', {} << 20))", megabytes));
}

bool has_passed(const AnyTrial& trial, const char* column, const std::string& lsn) {
  return slot(trial, fmt::format("{} >= '{}'", column, lsn)) == "t";
}

// The server moves a slot's start only to a list of running transactions, which a checkpoint writes.
bool lets_go_of_log(const AnyTrial& trial, const std::string& lsn) {
  Deadline next_checkpoint;
  return eventually([&] {
    if (Clock::now() > next_checkpoint) {
      trial.sql("CHECKPOINT");
      next_checkpoint = Clock::now() + Duration(500);
    }
    return has_passed(trial, "restart_lsn", lsn);
  });
}

}  // namespace

TEST_CASE("the slot follows the log while the captured tables are quiet", "[wal][slot]") {
  on_quiet_server([](AnyTrial& trial) {
    trial.sinks += "checkpoint_interval = '20ms'\n";
    trial.create_items(1);
    trial.begin();
    write_elsewhere(trial, 2);
    const std::string first = log_end(trial);
    CHECK(std::stoll(trial.status("/lag_bytes")) > 2'000'000);
    const auto kept = [&] { return std::stoll(slot(trial, "pg_current_wal_lsn() - restart_lsn")); };
    const auto least = kept();
    const auto retained = std::stoll(trial.status("/retained_bytes"));
    CHECK(retained >= least);
    CHECK(retained <= kept());
    trial.sql("CHECKPOINT");
    trial.once();
    CHECK(has_passed(trial, "restart_lsn", first));
    const std::unique_ptr<Process> process = trial.start_running();
    write_elsewhere(trial, 2);
    CHECK(lets_go_of_log(trial, log_end(trial)));
  });
}

TEST_CASE("a slot that is lost is exit 3, and installing again does not hide the gap", "[wal][slot]") {
  const std::string damage = GENERATE(
      "SELECT pg_drop_replication_slot('{0}')", "SELECT pg_replication_slot_advance('{0}', pg_current_wal_lsn())",
      "SELECT pg_drop_replication_slot('{0}'); SELECT pg_create_logical_replication_slot('{0}', 'pgoutput')",
      "DROP PUBLICATION {0}; DELETE FROM items WHERE id = 2");
  on_wal([&](AnyTrial& trial) {
    trial.create_items(2);
    trial.begin();
    trial.sql(trial.bump("id = 1") + fmt::format(fmt::runtime(damage), slot(trial, "slot_name")));
    CHECK_THAT(trial.once(3).err, Contains("stopped at 0/") && Contains("reset"));
    trial.expect(3, "run", {"--once", "--install"});
    trial.expect(0, "position", {"reset"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a text in the log that is not UTF-8 is exit 3, with a way out", "[wal][slot]") {
  on_wal([](AnyTrial& trial) {
    trial.host().session("postgres")->query("DROP DATABASE " + trial.db());
    trial.host().session("postgres")->query("CREATE DATABASE " + trial.db() + " ENCODING SQL_ASCII TEMPLATE template0");
    trial.sql("CREATE TABLE t (id int PRIMARY KEY, s text)");
    trial.begin();
    trial.sql(R"(INSERT INTO t VALUES (1, E'\xe9'); UPDATE t SET s = 'e')");
    CHECK_THAT(trial.once(3).err, Contains("UTF-8") && Contains("reset"));
    trial.expect(0, "position", {"reset"});
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a slot that the server has invalidated is exit 3, and install replaces it", "[wal][slot]") {
  for (const std::string& kind : postgres_kinds()) {
    on_own_server(kind, {"max_slot_wal_keep_size=1MB"}, [](harness::Postgres&, AnyTrial& trial) {
      trial.create_items(2);
      trial.begin();
      for (int i = 0; i < 2; ++i) trial.sql(trial.bump("id = 1") + "SELECT pg_switch_wal(); CHECKPOINT");
      CHECK_THAT(trial.once(3).err, Contains("invalidated") && Contains("tailrace install"));
      CHECK_THAT(trial.status("/warnings"), Contains("invalidated"));
      trial.expect(0, "position", {"reset"});
      trial.begin();
      trial.require_replay();
    });
  }
}

TEST_CASE("the slot waits for the slowest sink, and readers that have met share it again", "[wal][slot]") {
  on_both_versions([](AnyTrial& trial) {
    const std::string first = trial.sinks + "checkpoint_interval = '20ms'\n";
    const std::string both = first + file_sink("away") + "checkpoint_interval = '20ms'\n";
    trial.sinks = both;
    trial.create_items(3);
    trial.begin();
    trial.sinks = first;
    trial.sql(trial.bump("true"));
    const std::string missed = log_end(trial);
    trial.once();
    CHECK_FALSE(has_passed(trial, "confirmed_flush_lsn", missed));
    trial.sinks = both;
    const std::unique_ptr<Process> process = trial.start_running();
    trial.await(*process, R"("after":{"id":3,"version":1)", "away.jsonl");
    // The sink leaves its reader for a new one.
    trial.expect(0, "snapshot", {"items"});
    trial.await(*process, R"("reason":"reread")");
    trial.sql(trial.bump("true"));
    const std::string last = log_end(trial);
    CHECK(eventually([&] {
      return has_passed(trial, "confirmed_flush_lsn", last) &&
             trial.value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()") == "1";
    }));
    CHECK(process->stop(SIGTERM).code == 0);
    trial.once();
    trial.require_replay();
    trial.require_replay(trial.events("away.jsonl"));
  });
}

TEST_CASE("past max_backlog a sink that is away no longer holds the slot", "[wal][slot]") {
  on_quiet_server([](AnyTrial& trial) {
    const std::string first = trial.sinks;
    const std::string both = file_sink("dead") + first;
    trial.settings += "max_backlog = '8MB'\n";
    trial.sinks = both;
    trial.create_items(1);
    trial.begin();
    const auto run_without_it = [&] {
      write_elsewhere(trial, 5);
      trial.sinks = first;
      const Exit exit = trial.once();
      trial.sinks = both;
      return exit.err;
    };
    CHECK_THAT(run_without_it(), Contains("\"dead\" is") && Contains("will let go") && !Contains("lets go"));
    CHECK_THAT(trial.status("/warnings"), Contains("% of max_backlog") && Contains("keeps"));
    const std::string held = log_end(trial);
    CHECK_THAT(run_without_it(), Contains("tailrace lets go of it"));
    CHECK(has_passed(trial, "confirmed_flush_lsn", held));
    CHECK_THAT(trial.once(3).err, Contains("\"dead\"") && Contains("max_backlog"));
    trial.expect(0, "position", {"reset", "--sink", "dead"});
    trial.once();
    trial.require_replay(trial.events("dead.jsonl"));
  });
}

TEST_CASE("a stalled sink keeps memory bounded, and past max_backlog keeps no log", "[wal][slot]") {
  on_wal([](AnyTrial& trial) {
    harness::output_of({"mkfifo", trial.path("pipe")});
    const File pipe(trial.path("pipe"), O_RDWR);
    trial.settings += "max_backlog = '8MB'\n";
    trial.sinks = "[[pipeline.sink]]\nname = 'stalled'\ntype = 'file'\npath = 'pipe'\n";
    trial.sql("CREATE TABLE t (id int PRIMARY KEY, body text)");
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    // The server compresses these, and sends 400 MB.
    trial.sql("INSERT INTO t SELECT n, repeat('x', 100000) FROM generate_series(1, 4000) n");
    write_elsewhere(trial, 9);
    CHECK(lets_go_of_log(trial, log_end(trial)));
    CHECK_THAT(process->err(), Contains("tailrace lets go of it"));
    if (memory_is_measurable) CHECK(process->peak_bytes() < 128U << 20U);
  });
}

TEST_CASE("a second process waits for the slot, and gets it if the first is killed", "[wal][slot]") {
  on_wal([](AnyTrial& trial) {
    trial.create_items(1);
    trial.begin();
    const std::unique_ptr<Process> holder = trial.start_running();
    REQUIRE(eventually([&] { return slot(trial, "active") == "t"; }));
    AnyTrial twin(trial.host(), "log");
    twin.url = trial.url;
    // Stopped, it moves the slot no further, and still holds it.
    holder->signal(SIGSTOP);
    const std::unique_ptr<Process> waiting = start_tailrace({"run", twin.config(), "--once"});
    REQUIRE(eventually([&] { return contains(waiting->err(), "starts at") || !waiting->is_running(); }));
    holder->stop(SIGKILL);
    CHECK(waiting->wait().code == 0);
    CHECK(ops_of(twin.events()) == "ddl r snapshot_end");
  });
}

TEST_CASE("a connection that is cut within a transaction, or goes silent, loses and repeats nothing", "[wal][slot]") {
  on_wal([](AnyTrial& trial) {
    harness::Proxy proxy(port_of(trial.host()));
    change_port(trial, proxy.port());
    trial.url += "?read_timeout=1s";
    trial.sql("CREATE TABLE t (id int PRIMARY KEY, body text)");
    trial.begin();
    // The rows of the two are interleaved in the log, and those of one COPY share their LSNs.
    const auto other = trial.host().session(trial.db());
    other->query("BEGIN; INSERT INTO t VALUES (-1, 'first in, last out')");
    trial.sql("COPY t FROM PROGRAM 'seq -f \"%g," + std::string(1000, 'x') + "\" 6000' (FORMAT csv)");
    other->query("INSERT INTO t VALUES (-2, ''); COMMIT");
    proxy.cut_after(4U << 20U);
    const std::unique_ptr<Process> process = trial.start_running();
    trial.await(*process, R"("after":{"id":-2,)");
    CHECK(proxy.cuts() == 1);
    proxy.freeze();
    // The server would find out by itself, later.
    slot(trial, "pg_terminate_backend(active_pid)");
    trial.sql("DELETE FROM t WHERE id = 1");
    trial.await(*process, R"("op":"d")");
    CHECK(process->stop(SIGTERM).code == 0);
    const Events events = trial.events();
    CHECK(afters_of(events, "c").size() == 6002);
    trial.require_replay(events);
  });
}

TEST_CASE("a position can be set to an LSN that the slot still has, and ids stay the same", "[wal][slot]") {
  on_wal([](AnyTrial& trial) {
    const std::string first = trial.sinks;
    trial.sinks += file_sink("behind");
    trial.create_items(2);
    trial.begin();
    trial.sinks = first;
    trial.sql(trial.bump("id = 1"));
    const std::string between = log_end(trial);
    const Events delivered = after(trial, trial.bump("true") + "TRUNCATE items;" + trial.insert(3));
    REQUIRE(ops_of(delivered) == "u u u t c");
    trial.expect(0, "position", {"set", between, "--sink", "out"});
    CHECK_THAT(trial.expect(0, "position", {"show"}).out, Contains(between));
    const Events again = after(trial, "");
    REQUIRE(ops_of(again) == "u u t c");
    for (std::size_t i = 0; i < again.size(); ++i) CHECK(again[i].id == delivered[i + 1].id);
    CHECK_THAT(trial.expect(3, "position", {"set", "0/1"}).err, Contains("nothing before"));
    CHECK_THAT(trial.expect(2, "position", {"set", "FF/0"}).err, Contains("ends before"));
    CHECK_THAT(trial.expect(2, "position", {"set", "2026-01-02T10:00:00Z"}).err, Contains("an LSN such as"));
  });
}

TEST_CASE("the server can shut down while a sink holds the slot back, and a promoted standby is another history",
          "[wal][slot]") {
  on_own_server("postgres", {}, [](harness::Postgres& server, AnyTrial& trial) {
    const std::string first = trial.sinks;
    trial.sinks += file_sink("away");
    trial.create_items(2);
    trial.begin();
    trial.sinks = first;
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql(trial.bump("id = 1"));
    trial.await_replay(*process);
    server.shut_down();
    server.start();
    trial.sql(trial.bump("id = 2"));
    trial.await_replay(*process);
    CHECK(process->stop(SIGTERM).code == 0);

    // Its slot is older than the sink's position, and its log is longer, but it lacks what the sink has had.
    const harness::Postgres standby({}, &server);
    change_port(trial, standby.port());
    CHECK_THAT(trial.once(2).err, Contains("standby"));
    standby.script(trial.db(), "SELECT pg_promote()");
    trial.expect(0, "install");
    change_port(trial, server.port());
    write_elsewhere(trial, 1);
    trial.sql("SELECT pg_switch_wal();" + trial.bump("true"));
    trial.once();
    for (int i = 0; i < 3; ++i) standby.script(trial.db(), trial.bump("true") + "SELECT pg_switch_wal()");
    change_port(trial, standby.port());
    CHECK_THAT(trial.once(3).err, Contains("history has forked"));
  });
}

}  // namespace tailrace::test::wal
