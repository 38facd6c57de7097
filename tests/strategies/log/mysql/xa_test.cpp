#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <tuple>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/strategies/log/mysql/helpers.h"

namespace tailrace::test::xa {
namespace {

using Catch::Contains;

constexpr const char* create_t = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(200));";

std::string insert(int id) { return fmt::format("INSERT INTO t (id) VALUES ({});", id); }

}  // namespace

TEST_CASE("XA transactions arrive in the order of their commits, across restarts", "[xa]") {
  on_servers(all_kinds(), [](Server& server) {
    Trial trial(server, "snapshot = 'never'\ntables = ['t']\n");
    trial.sql(std::string(create_t) + "CREATE TABLE other (id INT PRIMARY KEY)");
    trial.once();
    prepare_xa(trial, "'first'", insert(1) + "SAVEPOINT s;" + insert(9) + "ROLLBACK TO s;");
    prepare_xa(trial, "'first', 'it''s a branch', 7", insert(2));
    prepare_xa(trial, "x'00ff20'", insert(3));
    prepare_xa(trial, "'elsewhere'", "INSERT INTO other VALUES (1);");
    trial.sql("FLUSH BINARY LOGS;" + insert(4));
    trial.once();
    CHECK(inserted_ids(trial.new_events()) == "4");

    trial.sql("XA COMMIT 'first', 'it''s a branch', 7; XA ROLLBACK x'00ff20'; XA COMMIT 'elsewhere'");
    prepare_xa(trial, "x'00ff20'", insert(5));
    trial.once();
    CHECK(inserted_ids(trial.new_events()) == "2");

    trial.sql("XA COMMIT x'00ff20';" + insert(6) + "XA COMMIT 'first'; DELETE FROM other");
    CHECK_THAT(trial.once().err, !Contains("looking in"));
    CHECK(inserted_ids(trial.new_events()) == "5 6 1");
    trial.require_replay();
  });
}

TEST_CASE("an XA transaction that was prepared before the first start is found in the log", "[xa]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql(create_t + insert(1) + "CREATE TABLE bag (n INT); INSERT INTO bag VALUES (1)");
    prepare_xa(trial, "'old'", insert(8));
    trial.sql("FLUSH BINARY LOGS; XA ROLLBACK 'old'");
    prepare_xa(trial, "'old'", insert(2) + "UPDATE t SET v = 'changed' WHERE id = 1; INSERT INTO bag VALUES (1);");
    prepare_xa(trial, "'undone'", insert(9));
    trial.sql("FLUSH BINARY LOGS");
    prepare_xa(trial, "'recent'", insert(3));
    trial.once();
    CHECK(afters_of(trial.new_events(), "r").size() == 2);
    trial.sql("XA COMMIT 'recent'; XA ROLLBACK 'undone'; XA COMMIT 'old'");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "c c u c");
    trial.require_replay();
  });
}

TEST_CASE("an XA transaction whose PREPARE is purged is delivered while running, and reported otherwise", "[xa]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server);
    trial.sql(std::string(create_t) + "CREATE TABLE untouched (id INT PRIMARY KEY)");
    trial.once();
    prepare_xa(trial, "'held'", insert(1));
    prepare_xa(trial, "'lost'", insert(2));
    trial.sql("FLUSH BINARY LOGS");
    trial.once();
    const std::unique_ptr<Process> run = trial.start();
    trial.sql(insert(3));
    trial.await(*run, R"({"id":3})");
    server.purge_logs();
    trial.sql("XA COMMIT 'held'");
    trial.await(*run, R"({"id":1})");
    CHECK(run->stop(SIGTERM).code == 0);
    std::ignore = trial.new_events();

    trial.sql("XA COMMIT 'lost'");
    trial.settings = "on_unlogged_change = 'stop'";
    CHECK_THAT(trial.once(3).err, Contains("XA transaction has committed whose rows the log no longer has"));
    trial.settings = "on_unlogged_change = 'reread'";
    trial.once();
    CHECK(ops_of(trial.new_events()) == "t r r r snapshot_end");
    trial.require_replay();
  });
}

TEST_CASE("an XA transaction may be prepared before its chunk is read and commit after", "[xa][snapshot]") {
  on_servers({"mariadb", "mysql57", "mysql80"}, [](Server& server) {
    Trial trial(server);
    trial.create_counters(300);
    prepare_xa(trial, "'during'",
               "UPDATE counters SET version = 1 WHERE id IN (1, 299); DELETE FROM counters WHERE id = 2;");
    harness::Proxy proxy(server.port());
    trial.url = server.url(trial.db(), proxy.port()) + "?ssl-mode=disabled";
    proxy.before("`id` > 256", [&, done = false]() mutable {
      if (!std::exchange(done, true)) server.connect()->query("XA COMMIT 'during'");
    });
    trial.once();
    CHECK(afters_of(trial.events(), "u").size() == 2);
    trial.require_replay();
  });
}

TEST_CASE("kills amid XA transactions lose and repeat nothing", "[xa]") {
  on_servers(resuming_kinds(), [](Server& server) {
    Trial trial(server);
    trial.create_counters(2000);
    {
      const Writers writers(server, trial.db(), 3, [](sql::Session& session, std::mt19937& random) {
        const std::string xid = fmt::format("'w{}'", session.value("SELECT CONNECTION_ID()"));
        session.query("XA START " + xid);
        session.query(fmt::format("UPDATE counters SET version = version + 1 WHERE id = {}", 1 + (random() % 2000)));
        session.query("XA END " + xid);
        session.query("XA PREPARE " + xid);
        session.query("DO SLEEP(0.01)");
        session.query((random() % 4 == 0 ? "XA ROLLBACK " : "XA COMMIT ") + xid);
      });
      for (int i = 0; i < 3; ++i) {
        writers.await_writes(10);
        const std::unique_ptr<Process> run = trial.start();
        writers.await_writes(40);
        run->stop(i == 1 ? SIGKILL : SIGTERM);
      }
      trial.once();
    }
    trial.once();
    CHECK_THAT(ops_of(trial.events()), !Contains("drift"));
    trial.require_replay();
  });
}

}  // namespace tailrace::test::xa
