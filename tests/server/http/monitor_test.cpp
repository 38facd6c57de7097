#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cmath>
#include <csignal>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/server/canal/client.h"
#include "tests/server/http/watched.h"
#include "tests/sinks/database/replica.h"

namespace tailrace::test::monitoring {
namespace {

using Catch::Contains;

const std::string examples = TAILRACE_TESTS_DIR "/../examples/";

std::function<bool(double)> above(double least) {
  return [least](double value) { return value > least; };
}

}  // namespace

TEST_CASE("the lag is 0 on an idle source, and grows behind a stalled sink, by every strategy", "[http]") {
  on_each({"mariadb", "postgres"}, {"log", "trigger", "timestamp"}, [](AnyTrial& trial) {
    const Watched watched;
    const harness::ReservedPort port;
    trial.create_items(5);
    trial.top = watched.section("stall_after = '1s'");
    trial.sinks += canal::sink_on(port, "snapshot = 'never'");
    trial.expect(0, "install");
    const auto process = trial.start();
    watched.await_status("/readyz", 200);
    watched.await("changes_total", "out", 5);
    CHECK(watched.metric("bytes_total", "out") > 5 * 16);
    if (trial.host().is_mariadb()) trial.sql("FLUSH BINARY LOGS");
    watched.await("lag_seconds", "canal", 0);
    watched.await_status("/healthz", 200);

    const Deadline changed = Clock::now();
    trial.sql(trial.bump("id = 1"));
    watched.await("lag_seconds", "canal", above(1.5));
    // MariaDB logs whole seconds, and the source is asked once a second.
    CHECK(watched.metric("lag_seconds", "canal") < std::chrono::duration<double>(Clock::now() - changed).count() + 16);
    CHECK(watched.metric("lag_bytes", "canal") > 0);
    CHECK_THAT(watched.await_status("/healthz", 503).body, Contains(R"(sink "canal" has been stalled)"));
    watched.await("lag_seconds", "out", 0);
    watched.await("stalled", "out", 0);
    CHECK(watched.metric("position_offset", "out") > 0);
    CHECK(watched.metric("shadow_rows").has_value() == (trial.strategy() == "trigger"));
    CHECK(watched.metric("retained_wal_bytes").has_value() ==
          (trial.strategy() == "log" && trial.host().is_postgres()));
    const Exit lint = Process({"promtool", "check", "metrics"}, {.input = watched.get("/metrics").body}).wait();
    CHECK(lint.out + lint.err + std::to_string(lint.code) == "0");

    const canal::Client client(port.number());
    client.attach();
    client.read_until("END");
    watched.await("lag_seconds", "canal", 0);
    watched.await_status("/healthz", 200);
  });
}

TEST_CASE("the metrics show a source that hangs or is down, a full ring, and the time left", "[http]") {
  on_own_servers({"mariadb"}, {"--binlog-expire-logs-seconds=1000"}, [](Server& server) {
    AnyTrial trial(server, "log");
    const Watched watched;
    const harness::ReservedPort port;
    harness::Proxy source(server.port());
    trial.sql("CREATE TABLE wide (id INT PRIMARY KEY, filler TEXT)");
    trial.url = server.url(trial.db(), source.port());
    trial.top = watched.section("stall_after = '1s'");
    trial.sinks = canal::sink_on(port, "buffer_size = '64KB'");
    source.refuse();
    const auto process = trial.start();
    watched.await("retries_total", R"({pipeline="p"})", above(0));
    CHECK(watched.get("/readyz").status == 503);
    watched.await_status("/healthz", 503);
    CHECK_THAT(json_at(watched.get("/status").body, "/pipelines/0/warnings/0"), Contains("keeps trying"));
    source.redirect(server.port());
    watched.await_status("/healthz", 200);
    watched.await("purge_seconds", "", 1000);

    source.isolate(true);
    watched.await("lag_seconds", "", above(1));
    watched.await_status("/healthz", 503);
    source.isolate(false);
    watched.await("lag_seconds", "", 0);

    CHECK(watched.metric("ring_fill_ratio") < 0.1);
    trial.sql("INSERT INTO wide SELECT n, REPEAT('x', 30000) FROM " + numbers(600) + "; FLUSH BINARY LOGS");
    watched.await("ring_fill_ratio", "", 1);
    watched.await("purge_seconds", "", [](double left) { return left < 999 && left > 800; });
    CHECK(watched.metric("position_file") == 1);
  });
}

TEST_CASE("the metrics show the shadow table's backlog, and when a slot will be given up", "[http]") {
  on_each({"postgres"}, {"log", "trigger"}, [](AnyTrial& trial) {
    const Watched watched;
    const bool is_log = trial.strategy() == "log";
    trial.create_items(3);
    trial.top = watched.section();
    trial.settings += is_log ? "max_backlog = '64MB'\n" : "poll_interval = '1h'\n";
    trial.begin();
    const auto process = trial.start();
    watched.await("lag_seconds", "", 0);
    trial.sql(trial.bump("true"));
    if (is_log) {
      watched.await("purge_seconds", "", [](double left) { return left > 1 && left < 30'000'000; });
    } else {
      // The first poll may come only now, and take those rows.
      watched.await("lag_seconds", "", [&](double lag) {
        if (watched.metric("shadow_rows") == 0) trial.sql(trial.bump("true"));
        return lag > 1;
      });
      watched.await("shadow_rows", "", [](double rows) { return rows > 0 && std::fmod(rows, 3) == 0; });
    }
  });
}

TEST_CASE("a poller that is held up is a stall, and a table that is not captured a warning", "[http]") {
  on_each({"postgres"}, {"timestamp", "log"}, [](AnyTrial& trial) {
    const Watched watched;
    trial.create_items(1);
    trial.top = watched.section("stall_after = '1s'");
    trial.begin();
    const auto process = trial.start();
    watched.await("lag_seconds", "", 0);
    if (trial.strategy() == "log") {
      trial.sql("CREATE UNLOGGED TABLE scratch (id INT PRIMARY KEY)");
      REQUIRE(eventually([&] { return contains(watched.get("/status").body, "it is not captured"); }));
      return;
    }
    const auto locker = trial.host().session(trial.db());
    locker->query("BEGIN; LOCK TABLE items");
    watched.await("lag_seconds", "", above(5));
    CHECK(watched.get("/healthz").status == 503);
    locker->query("COMMIT");
    watched.await_status("/healthz", 200);
  });
}

TEST_CASE("the monitor tells of drift, verdicts and failures, with their remedies", "[http]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Watched watched;
  trial.create_items(3);
  const database::Replica copy(trial, trial.host());
  trial.sinks += file_sink("out");
  trial.top = watched.section();
  const auto process = trial.start();
  watched.await("changes_total", "copy", 3);
  watched.await("snapshot_tables", "copy", 0);
  CHECK_FALSE(watched.metric("verify_equal"));
  trial.sql("SET binlog_format = STATEMENT;" + trial.insert(4));
  watched.await("drifted_tables", "copy", 1);
  trial.expect(1, "verify", {"--sink", "copy"});
  watched.await("verify_differing_rows", "copy", 1);
  CHECK_THAT(json_at(watched.get("/status").body, "/pipelines/0/sinks/0/warnings"),
             Contains("has drifted") && Contains("tailrace snapshot") && Contains("--repair"));
  CHECK(watched.get("/healthz").status == 200);

  copy.sql("ALTER TABLE items ADD CONSTRAINT veto CHECK (id <> 5)");
  trial.sql(trial.insert(5));
  watched.await("errors_total", "copy", 1);
  CHECK_THAT(watched.get("/healthz").body, Contains(R"(sink "copy" has failed)"));
  CHECK(watched.get("/readyz").status == 503);
  const std::string status = watched.get("/status").body;
  CHECK(json_at(status, "/pipelines/0/sinks/0/state") + json_at(status, "/pipelines/0/sinks/1/state") ==
        R"("failed""running")");
  CHECK_THAT(status, Contains("SIGHUP") && !Contains("s3cr"));

  INFO("a SIGHUP starts what has failed again");
  copy.sql("ALTER TABLE items DROP CONSTRAINT veto");
  process->signal(SIGHUP);
  watched.await_status("/readyz", 200);
  REQUIRE(eventually([&] { return copy.value("SELECT COUNT(*) FROM items WHERE id = 5") == "1"; }));
  CHECK(process->stop(SIGTERM).code == 0);
}

TEST_CASE("the monitor is read-only, asks for its password, and outlasts bad requests", "[http]") {
  AnyTrial trial(shared_host("sqlite"), "timestamp");
  const Watched watched;
  trial.create_items(1);
  trial.top = watched.section("user = 'ann'\npassword = 'pw'");
  const auto process = trial.start();
  watched.await_status("/readyz", 200);
  const std::string login = "Authorization: Basic YW5uOnB3\r\n";
  for (const char* path : {"/", "/status", "/metrics", "/page.js"}) {
    CHECK_THAT(watched.get(path).head, Contains("401") && Contains("WWW-Authenticate"));
    CHECK(watched.get(path, "Authorization: Basic YW5uOnB4\r\n").status == 401);
    CHECK(watched.get(path, login).status == 200);
  }
  CHECK(watched.get("/../etc/passwd", login).status == 404);
  CHECK(watched.send("POST /status HTTP/1.1\r\nContent-Length: 5\r\n\r\n").status == 405);
  CHECK(watched.send("nonsense\r\n\r\n").status == 400);
  CHECK(watched.get("/", "X: " + std::string(17'000, 'x') + "\r\n").status != 200);
  const Watched::Answer two = watched.send("HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n");
  CHECK_THAT(two.body, Catch::StartsWith("HTTP/1.1 200") && Catch::EndsWith("ok\n"));
  std::vector<std::unique_ptr<harness::Wire>> silent(100);
  for (auto& wire : silent) wire = std::make_unique<harness::Wire>(watched.port().number());
  CHECK(watched.get("/healthz").status == 200);
  CHECK(silent.front()->receive().empty());

  trial.name = "second";
  CHECK_THAT(trial.expect(2, "run").err, Contains("cannot listen on " + watched.port().address()));
}

TEST_CASE("the status page shows each pipeline in a browser, and names stay text", "[http][page][long]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Watched watched;
  const harness::ReservedPort port;
  trial.create_items(3000);
  trial.sql("CREATE TABLE `z<img src=x onerror=alert(1)>` (n INT)");
  trial.name = "<b>\"shop\"</b>";
  trial.top = watched.section("stall_after = '1s'");
  trial.sinks += canal::sink_on(port, "destination = 'p'");
  const auto process = trial.start();
  const canal::Client client(port.number());
  client.attach();
  client.acknowledge(client.get(300).id);
  watched.await("changes_total", R"(pipeline="<b>\"shop\"</b>",sink="out")", 3000);
  watched.await("stalled", "canal", 1);

  const Exit browser =
      Process({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
               "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-logging=stderr",
               "--user-data-dir=" + trial.path("browser").string(), "--virtual-time-budget=2500", "--dump-dom",
               "http://" + watched.port().address() + "/"})
          .wait(std::chrono::minutes(3));
  INFO(browser.err);
  for (const char* part : {"<h2>&lt;b&gt;\"shop\"&lt;/b&gt;</h2>", ">unhealthy<", "<h3>out</h3>", "<h3>canal</h3>",
                           ">stalled<", "3,000 changes", "Ring buffer", "Snapshot: 0 of 2 tables", "<polyline",
                           "z&lt;img src=x", "ADD PRIMARY KEY", "acknowledges"})
    CHECK_THAT(browser.out, Contains(part));
  CHECK_THAT(browser.out, !Contains("<img") && !Contains("http://") && !Contains("NaN") && !Contains("undefined"));
  CHECK_THAT(browser.err, !Contains("CONSOLE"));
}

TEST_CASE("the alert rules are sound, fire when they should, and use metrics that exist", "[http][examples]") {
  const harness::TempDir folder;
  const std::string page = harness::read_file(TAILRACE_TESTS_DIR "/../docs/nightly.md");
  const std::size_t start = page.find("- alert:");
  std::string nightly = "groups:\n- name: nightly\n  rules:\n";
  const std::string rule = page.substr(start, page.find("```", start) - start);
  for (const std::string_view line : split(rule, '\n')) nightly += fmt::format("  {}\n", line);
  harness::write_file(folder / "nightly.yml", nightly);
  for (const Words& command : {Words{"promtool", "check", "rules", examples + "alerts.yml", folder / "nightly.yml"},
                               Words{"promtool", "test", "rules", TAILRACE_TESTS_DIR "/server/http/alerts_test.yml"}}) {
    const Exit exit = Process(command).wait();
    INFO(exit.out << exit.err);
    CHECK(exit.code == 0);
  }
  const std::string rules = harness::read_file(examples + "alerts.yml");
  const std::string binary = harness::read_file(TAILRACE_BINARY);
  for (std::size_t at = rules.find("tailrace_"); at != std::string::npos; at = rules.find("tailrace_", at + 1)) {
    const std::string name = rules.substr(at, rules.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at);
    INFO(name);
    CHECK(contains(binary, name));
  }
}

}  // namespace tailrace::test::monitoring
