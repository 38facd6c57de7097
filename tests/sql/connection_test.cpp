#include <fmt/core.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <fstream>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/strategies/log/postgres/support.h"
#include "tests/support/certificates.h"
#include "tests/support/errors.h"
#include "tests/support/trial.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

mysql::Endpoint endpoint_of(const std::string& url) { return mysql::Endpoint::from(DatabaseUrl::parse(url), "."); }

// "TLS", "plain", or the error.
std::string connect_to(const std::string& url) {
  std::string outcome;
  const std::string error =
      error_of([&] { outcome = mysql::Session(endpoint_of(url), {}).is_encrypted() ? "TLS" : "plain"; });
  return outcome.empty() ? error : outcome;
}

}  // namespace

TEST_CASE("a reader that leaves while the server waits to write does not keep its thread", "[sql]") {
  on_servers({"mysql84"}, [](Server& server) {
    const std::string waiting = "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SELECT REPEAT%'";
    {
      mysql::Session session(endpoint_of(server.url("") + "?ssl-mode=disabled"), {});
      session.stream("SELECT REPEAT('x', 1000) FROM information_schema.collations a, information_schema.collations b");
      // By then both buffers are full.
      REQUIRE(eventually([&] { return server.value(waiting + " AND time > 1") == "1"; }));
    }
    CHECK(eventually([&] { return server.value(waiting) == "0"; }, std::chrono::seconds(20)));
  });
}

TEST_CASE("URLs are read as people write them", "[sql]") {
  const DatabaseUrl url =
      DatabaseUrl::parse(" MariaDB://us%65r:p%40ss:w%2Frd@x@[::1]:3307/sh%6Fp/?sslMode=REQUIRED&read_timeout=5\r\n");
  CHECK(url.user + " " + url.password.value_or("") + " " + url.host + " " + url.name == "user p@ss:w/rd@x ::1 shop");
  const mysql::Endpoint endpoint = mysql::Endpoint::from(url, ".");
  CHECK(endpoint.address() == "[::1]:3307");
  CHECK(endpoint.options.tls == TlsMode::required);
  CHECK(endpoint.options.read_timeout == Duration(5000));
  CHECK(DatabaseUrl::parse("mysql://u@h").port == 3306);
  CHECK(endpoint_of("mysql://u:a,b@h:1,[::1],other:3/d").address() == "h:1,[::1]:3306,other:3");
  CHECK(DatabaseUrl::parse("postgresql://u@h/d").database == Database::postgres);
  CHECK(DatabaseUrl::parse("postgres://u@h/d").port == 5432);
  CHECK(DatabaseUrl::parse("sqlite:dir/app.db").name == "dir/app.db");
}

TEST_CASE("a URL that is wrong is refused without showing its password", "[sql]") {
  const auto [url, message] = GENERATE(table<std::string, std::string>({
      {"mysql://u:12/hunter2@h/d", "@ after its host"},
      {"mysql://u:hunter2?x@h/d", "@ after its host"},
      {"mysql://u:hunter2%@h/d", "%"},
      {"mysql://u:hunter2/d", "port"},
      {"mysql://u:hunter2@h:70000/d", "port"},
      {"mysql://u:hunter2@h,/d", "empty host"},
      {"mysql://u:hunter2@h,g:x/d", "port"},
      {"mysql://u:hunter2@h,g/d?socket=s", "both a list of hosts and a socket"},
      {"postgres://u:hunter2@h,g/d", "only MySQL and MariaDB"},
      {"jdbc:mysql://u:hunter2@h/d", "does not start with"},
      {"mysql://u@h/d?password=hunter2", "unknown parameter"},
      {"mysql://u:hunter2@h/d?ssl-mod=required", R"(did you mean "ssl-mode")"},
      {"mysql://u:hunter2@h/d?ssl-mode=yes", "verify-identity"},
      {"mysql://u:hunter2@h/d?ssl-mode=verify-ca", "ssl-ca=FILE"},
      {"mysql://u:hunter2@h/d?ssl-ca=missing.pem", "cannot be read"},
  }));
  const std::string text = url;
  CHECK_THAT(error_of([&] { return endpoint_of(text); }),
             Contains("exit 2") && Contains(message) && !Contains("hunter2"));
}

TEST_CASE("each TLS mode holds, on every connection", "[sql]") {
  const Certificates ours("DNS:localhost");
  const Certificates stranger;
  const Words flags = {"--ssl-ca=" + ours.authority(), "--ssl-cert=" + ours.certificate(), "--ssl-key=" + ours.key()};
  on_own_servers({"mariadb", "mysql84"}, flags, [&](Server& server) {
    harness::Proxy proxy(server.port());
    const auto url = [&](const char* host, const std::string& parameters) {
      return fmt::format("mysql://reader:{}@{}:{}/app1?{}", Server::password_in_url, host, proxy.port(), parameters);
    };
    const std::string trusting = "&ssl-ca=" + ours.authority();
    CHECK(connect_to(url("localhost", "ssl-mode=disabled")) == "plain");
    CHECK(connect_to(url("localhost", "")) == "TLS");
    CHECK(connect_to(url("127.0.0.1", "ssl-mode=required")) == "TLS");
    CHECK(connect_to(url("127.0.0.1", "ssl-mode=verify-ca" + trusting)) == "TLS");
    CHECK_THAT(connect_to(url("localhost", "ssl-ca=" + stranger.authority())), Contains("exit 2"));
    CHECK_THAT(connect_to(url("127.0.0.1", "ssl-mode=verify-identity" + trusting)), Contains("exit 2"));
    CHECK_THAT(connect_to(url("localhost", "ssl-mode=verify-identity")), Contains("exit 2"));

    Trial trial(server);
    trial.sql(
        "ALTER USER reader REQUIRE X509; CREATE TABLE bag (v INT); CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO "
        "bag VALUES (1)");
    trial.url = url("localhost", "ssl-mode=verify-identity" + trusting);
    trial.once(2);
    trial.url += "&ssl-cert=" + ours.certificate() + "&ssl-key=" + ours.key();
    trial.once();
    trial.sql("INSERT INTO t VALUES (1)");
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("PostgreSQL's log is read over TLS, with the certificates of both sides checked", "[sql][wal]") {
  const Certificates ours("DNS:localhost");
  const Certificates stranger;
  const std::filesystem::path folder = std::filesystem::path(ours.key()).parent_path();
  std::ofstream(folder / "hba")
      << "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca\n";
  // The server wants a key that is its own, and so does the client.
  std::filesystem::copy_file(ours.key(), folder / "server.key");
  if (geteuid() == 0) harness::output_of({"chown", "postgres", folder, folder / "server.key"});
  const Words settings = {"ssl=on", "hba_file=" + (folder / "hba").string(), "ssl_ca_file=" + ours.authority(),
                          "ssl_cert_file=" + ours.certificate(), "ssl_key_file=" + (folder / "server.key").string()};
  wal::on_own_server("postgres", settings, [&](harness::Postgres&, AnyTrial& trial) {
    const std::string url = trial.url;
    const auto connect = [&](const std::string& mode, const Certificates& trusted) {
      trial.url = fmt::format("{}?ssl-mode={}&ssl-ca={}&ssl-cert={}&ssl-key={}", url, mode, trusted.authority(),
                              ours.certificate(), ours.key());
    };
    trial.sql("CREATE TABLE t (id int PRIMARY KEY, body text)");
    CHECK_THAT(trial.once(2).err, Contains("client certificate"));
    connect("verify-ca", stranger);
    CHECK_THAT(trial.once(2).err, Contains("certificate verify failed"));
    connect("verify-identity", ours);
    CHECK_THAT(trial.once(2).err, Contains("does not match host name"));
    connect("verify-ca", ours);
    trial.begin();
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql("INSERT INTO t SELECT n, repeat('x', n * 997) FROM generate_series(1, 100) n");
    trial.await_replay(*process);
    CHECK(trial.value("SELECT ssl FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)") == "t");
  });
}

TEST_CASE("a server without TLS is never sent the bare password", "[sql]") {
  on_own_servers({"mysql84"}, {"--tls-version="}, [](Server& server) {
    harness::Proxy proxy(server.port());
    const std::string url = server.url("", proxy.port());
    for (const char* mode : {"required", "verify-identity"}) {
      CHECK_THAT(connect_to(url + "?ssl-mode=" + mode), Contains("exit 2") && Contains("does not offer TLS"));
    }
    CHECK(proxy.sent().empty());
    CHECK(connect_to(url) == "plain");
    CHECK(contains(proxy.sent(), "reader"));
    CHECK_FALSE(contains(proxy.sent(), Server::password));
  });
}

TEST_CASE("pipelines log in at the same moment, while the library loads a plugin for one of them", "[sql]") {
  on_servers({"mysql84"}, [](Server& server) {
    Trial trial(server);
    trial.create_counters(1);
    trial.sinks += fmt::format(
        "[[pipeline]]\nname = 'q'\nsource = '{}'\n[[pipeline.sink]]\nname = 'out'\ntype = 'stdout'\n", trial.url);
    Words command = {"strace", "-f", "-o", "/dev/null", "-e", "trace=openat", "-e", "inject=openat:delay_enter=1s"};
    for (const auto& folder : std::filesystem::directory_iterator("/usr/lib")) {
      command.insert(command.end(), {"-P", folder.path() / "libmariadb3/plugin/caching_sha2_password.so"});
    }
    command.insert(command.end(), {TAILRACE_BINARY, "run", trial.config(), "--once"});
    const Exit exit = Process(command, {.environment = {"ASAN_OPTIONS=detect_leaks=0"}}).wait();
    INFO(exit.err);
    CHECK(exit.code == 0);
    CHECK_THAT(exit.out, Contains(R"("op":"r")"));
    trial.require_replay();
  });
}

TEST_CASE("login works with the server's password cache cold and warm, and a wrong password is not retried", "[sql]") {
  on_servers(all_kinds(), [](Server& server) {
    for (const char* mode : {"disabled", "preferred"}) {
      server.connect()->query("FLUSH PRIVILEGES");
      for (int attempt = 0; attempt < 2; ++attempt)
        CHECK_THAT(connect_to(server.url("") + "?ssl-mode=" + mode), !Contains("exit"));
    }
    CHECK_THAT(connect_to(fmt::format("mysql://reader:wrong@localhost:{}", server.port())),
               Contains("exit 2") && Contains("password"));
  });
}

}  // namespace tailrace::test
