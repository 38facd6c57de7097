#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "core/text.h"
#include "server/cluster/zookeeper.h"
#include "tests/harness/cluster.h"
#include "tests/server/canal/client.h"
#include "tests/server/http/watched.h"
#include "watermark/sql_store.h"

namespace tailrace::test::clustering {

using Catch::Contains;

TEST_CASE("three nodes lose and repeat nothing when they are killed, paused or cut off", "[cluster][long]") {
  const bool keeps_state_in_postgres = GENERATE(false, true);
  INFO("the state is in " << (keeps_state_in_postgres ? "PostgreSQL" : "MariaDB"));
  Server mysql("mariadb");
  harness::Postgres postgres;
  harness::Cluster cluster(mysql, postgres,
                           {.binary = TAILRACE_BINARY, .keeps_state_in_postgres = keeps_state_in_postgres});
  const auto await = [&](const std::vector<std::size_t>& among) {
    cluster.await_spread(among);
    cluster.await_flow();
  };
  const auto signal = [&](std::size_t node, int number) { cluster.node(node).process->signal(number); };
  cluster.start(0);
  await({0});
  cluster.start(1);
  cluster.start(2);
  await({0, 1, 2});

  signal(0, SIGKILL);
  await({1, 2});
  cluster.start(0);
  await({0, 1, 2});

  signal(1, SIGSTOP);
  await({0, 2});
  signal(1, SIGCONT);
  await({0, 1, 2});

  cluster.isolate(2, true);
  await({0, 1});
  cluster.isolate(2, false);
  await({0, 1, 2});

  INFO("a node that has lost only ZooKeeper goes on writing until it is fenced");
  cluster.node(0).to_keeper->isolate(true);
  await({1, 2});
  REQUIRE(eventually([&] { return contains(cluster.node(0).process->err(), "taken over by another node"); }));
  cluster.await_idle(0);
  cluster.node(0).to_keeper->isolate(false);
  await({0, 1, 2});

  INFO("one that has lost only the databases gives its pipelines up");
  for (const bool isolates : {true, false}) {
    cluster.node(2).to_mysql->isolate(isolates);
    cluster.node(2).to_postgres->isolate(isolates);
    await(isolates ? std::vector<std::size_t>{0, 1} : std::vector<std::size_t>{0, 1, 2});
  }

  INFO("capture goes on without ZooKeeper, and a node that dies meanwhile is replaced when that is back");
  cluster.keeper().stop();
  await({0, 1, 2});
  signal(1, SIGKILL);
  cluster.keeper().start();
  await({0, 2});

  CHECK(cluster.node(2).process->stop(SIGTERM).code == 0);
  await({0});
  cluster.await_equal();
  CHECK(cluster.node(0).process->stop(SIGTERM).code == 0);
}

TEST_CASE("a seized lease fences its holder, and a node that comes late gets none", "[cluster][store]") {
  on_hosts({"mariadb", "mysql84", "postgres"}, [](Host& host) {
    const StorePlace place = sql::Address(DatabaseUrl::parse(host.owner_url(host.create_database())), {});
    const SinkId id{"p", "s"};
    const auto save = [&](PositionStore& store, std::uint64_t offset) {
      store.save(id, {.position = {.mark = Mark{.offset = offset}}});
    };
    const auto first = open_store(place);
    const auto second = open_store(place);
    const auto late = open_store(place);
    {
      INFO("a process outside the cluster keeps its lease");
      const auto outside = first->lease("p");
      CHECK_THROWS_WITH(second->seize("p", 2, [] {}), Contains("in use"));
      save(*first, 1);
    }
    const auto old = first->seize("p", 1, [] {});
    save(*first, 2);

    std::unique_ptr<Lease> next;
    CHECK_THROWS_WITH(late->seize("p", 3, [&] { next = second->seize("p", 2, [] {}); }), Contains("in use"));
    CHECK_THROWS(save(*first, 3));
    CHECK_THROWS_WITH(save(*first, 3), Contains("in use"));
    CHECK_THROWS_WITH(old->require(), Contains("in use"));
    CHECK(second->load(id).value_or(Checkpoint()).position.mark == Mark{.offset = 2});
    next->require();
    save(*second, 4);

    INFO("the last holder needs no word from ZooKeeper to start over");
    next.reset();
    CHECK_NOTHROW(second->seize("p", 2, [] { throw std::runtime_error("asked"); }));
  });
}

TEST_CASE("a node never ends the connections of a process with another state", "[cluster]") {
  const harness::ZooKeeperServer keeper;
  AnyTrial trial(shared_host("postgres"), "trigger");
  trial.create_items(1);
  trial.begin();
  const auto outside = trial.start_running();
  const Watched watched;
  trial.top = fmt::format("state = '{}'\n{}[cluster]\nzookeeper = '{}'\n",
                          trial.host().owner_url(trial.host().create_database()), watched.section(), keeper.address());
  trial.sinks = "[[pipeline.sink]]\nname = 'out'\ntype = 'stdout'";
  const auto node = trial.start();
  watched.await("errors_total", "", 2);
  CHECK_THAT(node->err(), Contains("another tailrace is reading"));
  trial.sql(trial.insert(2));
  trial.await_replay(*outside);
}

TEST_CASE("a node that cannot join is not healthy, and says which server it lacks", "[cluster][http]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  const Watched watched;
  const harness::ReservedPort nothing;
  for (const bool has_store : {false, true}) {
    trial.top =
        fmt::format("state = '{}'\n{}[cluster]\nzookeeper = '{}'\n",
                    has_store ? trial.host().owner_url(trial.db()) : "mysql://u@" + nothing.address() + "/state",
                    watched.section("stall_after = '1s'"), nothing.address());
    trial.sinks = "[[pipeline.sink]]\nname = 'out'\ntype = 'stdout'";
    const auto node = trial.start();
    REQUIRE(
        eventually([&] { return contains(watched.get("/healthz").body, has_store ? "has not joined" : "the state"); }));
    CHECK(contains(watched.get("/status").body, "ZooKeeper") == has_store);
    CHECK(node->stop(SIGTERM).code == 0);
  }
  trial.top += "session_timeout = '1s'\n";
  CHECK(contains(trial.expect(4, "check").out, "does not answer"));
  CHECK(contains(trial.expect(4, "run", {"--timeout", "2s"}).err, "has not joined"));
}

TEST_CASE("nodes publish Canal's paths, take up a reload, and outlast a failure", "[cluster]") {
  AnyTrial trial(shared_host("mariadb"), "log");
  trial.create_items(1);
  const harness::ZooKeeperServer server;
  const cluster::ZooKeeper keeper(server.address(), std::chrono::seconds(30));
  const std::array<harness::ReservedPort, 2> ports;
  const std::array<Watched, 2> watched;
  const std::string state = trial.host().owner_url(trial.host().create_database());
  const auto configure = [&](std::size_t i, const std::string& more) {
    trial.top = fmt::format("state = '{}'\n{}[cluster]\nzookeeper = '{}'\nnode = 'n {}'\n{}", state,
                            watched.at(i).section(), server.address(), i, more);
    trial.sinks = canal::sink_on(ports.at(i));
    const std::filesystem::path file = trial.path(fmt::format("{}.toml", i));
    std::filesystem::rename(trial.config(), file);
    return file.string();
  };
  CHECK(contains(run_tailrace({"check", configure(0, "")}).out, "ok       ZooKeeper at"));
  const std::string path = "/otter/canal/destinations/p";
  const auto is_at = [&](std::size_t i) {
    return eventually([&] {
      return keeper.is_connected() && keeper.get(path + "/running").value_or(cluster::ZooKeeper::Node()).data ==
                                          fmt::format(R"({{"active":true,"address":"{}"}})", ports.at(i).address());
    });
  };
  const auto first = start_tailrace({"run", configure(0, "")});
  REQUIRE(is_at(0));
  const auto second = start_tailrace({"run", configure(1, "")});
  watched[1].await_status("/readyz", 200);
  CHECK(keeper.children(path + "/cluster").size() == 2);
  const std::string status = watched[1].get("/status").body;
  CHECK(json_at(status, "/pipelines/0/state") + json_at(status, "/pipelines/0/node") == R"("standby""n 0")");
  CHECK(json_at(status, "/cluster/nodes") == R"(["n 0","n 1"])");
  CHECK_THAT(run_tailrace({"position", configure(1, ""), "reset"}).err, Contains("in use"));

  configure(1, fmt::format("[[pipeline]]\nname = 'q'\nsource = '{}'\n{}", trial.url, canal::sink_on(ports[1])));
  second->signal(SIGHUP);
  watched[1].await("pipeline_running", R"("q")", 1);
  configure(1, "");
  second->signal(SIGHUP);
  REQUIRE(eventually([&] { return !keeper.get("/otter/canal/destinations/q/running"); }));

  INFO("the next node cannot open the port at first");
  auto squatter = std::make_unique<AnyTrial>(shared_host("sqlite"), "timestamp");
  squatter->create_items(1);
  squatter->top = fmt::format("[http]\nlisten = '{}'\n", ports[1].address());
  REQUIRE(eventually(
      [&] { return !watched[1].metric("pipeline_running", R"("q")") && contains(second->err(), R"("q" stops)"); }));
  std::unique_ptr<Process> squatting;
  REQUIRE(eventually([&] {
    if (!squatting || !squatting->is_running()) squatting = squatter->start();
    return contains(squatting->err(), "status page");
  }));
  CHECK(first->stop(SIGTERM).code == 0);
  watched[1].await("failed", "canal", 1);
  squatting.reset();
  REQUIRE(is_at(1));
  CHECK(keeper.children(path + "/cluster") == Words{ports[1].address()});
  const canal::Client client(ports[1].number());
  client.attach();
  CHECK(client.read_until("END").text() == "BEGIN,INSERT items 1,END");
}

}  // namespace tailrace::test::clustering
