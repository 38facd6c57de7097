#include <fmt/core.h>

#include <array>
#include <catch2/catch.hpp>
#include <csignal>
#include <future>
#include <tuple>

#include "tailrace/engine.h"
#include "tests/support/errors.h"
#include "tests/support/trial.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

constexpr const char* callback_sink = "[[pipeline.sink]]\nname = 'cache'\ntype = 'callback'\n";

}  // namespace

TEST_CASE("a callback gets typed changes in batches of the size that it asks for", "[library]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server);
    trial.sinks = std::string(callback_sink) + "batch_size = 2";
    trial.create_counters(3);
    Engine engine(Config::from_file(trial.config()));
    std::string lines;
    Words updates;
    std::size_t largest = 0;
    engine.on("p", "cache", [&](const Changes& changes) {
      largest = std::max(largest, changes.size());
      for (const Change& change : changes) {
        lines += change.json() + "\n";
        const std::optional<Row> before = change.before();
        const std::optional<Row> after = change.after();
        if (change.op() != Op::update || !before || !after) continue;
        updates.push_back(fmt::format("{} {} {} {}={} {} {}", change.id(), change.seq(), change.table(),
                                      change.key().name(0), change.key().value(0).as_int64(), before->json(),
                                      (*after)["version"].as_int64()));
      }
    });
    engine.run({}, {.once = true});
    trial.sql("UPDATE counters SET version = 5 WHERE id = 2");
    engine.run({}, {.once = true});
    const Events events = parse_events(lines);
    trial.require_replay(events);
    CHECK(largest == 2);
    CHECK(updates ==
          Words{fmt::format(R"({} {} counters id=2 {{"id":2,"version":0}} 5)", events.back().id, events.back().seq)});
  });
}

TEST_CASE("a callback that throws gets the batch again, in this run or the next", "[library]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server, "snapshot = 'never'");
    trial.sinks = callback_sink;
    trial.create_counters(1);
    Engine engine(Config::from_file(trial.config()));
    std::stop_source stop;
    Words ids;
    std::vector<std::uint64_t> seqs;
    engine.on("p", "cache", [&](const Changes& changes) {
      if (changes[0].op() != Op::remove) return;
      ids.push_back(changes[0].id());
      seqs.push_back(changes[0].seq());
      if (ids.size() == 2) stop.request_stop();
      if (ids.size() <= 2) throw std::runtime_error("not now");
    });
    engine.run({}, {.once = true});
    trial.sql("DELETE FROM counters");
    engine.run(stop.get_token());
    engine.run({}, {.once = true});
    engine.run({}, {.once = true});
    REQUIRE(ids.size() == 3);
    CHECK((ids[0] == ids[1] && ids[1] == ids[2]));
    CHECK((seqs[0] < seqs[1] && seqs[1] < seqs[2]));
  });
}

TEST_CASE("an engine refuses a callback without its sink, and a sink without its callback", "[library]") {
  Engine engine(
      Config::from_string(std::string("[[pipeline]]\nname = 'p'\nsource = 'mysql://u@127.0.0.1/d'\n") + callback_sink));
  CHECK_THAT(error_of([&] { engine.on("p", "cash", [](const Changes&) {}); }), Contains("exit 2") && Contains("cash"));
  CHECK_THAT(error_of([&] { engine.run(); }), Contains("exit 2") && Contains("Engine::on()"));
}

TEST_CASE("a stalled sink holds up no other, and sinks that have caught up share one connection", "[library]") {
  on_own_servers({"mariadb"}, {}, [](Server& server) {
    constexpr std::size_t rows = 200'000;
    Trial trial(server);
    trial.sinks = std::string(callback_sink) + "[[pipeline.sink]]\nname = 'slow'\ntype = 'callback'";
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(100))");
    Engine engine(Config::from_file(trial.config()));
    std::atomic<bool> stalled = false;
    std::array<std::atomic<std::int64_t>, 2> next_id = {1, 1};
    const auto counting = [&](std::size_t sink) {
      return [&, sink](const Changes& changes) {
        std::ignore = eventually([&] { return sink == 0 || !stalled; });
        for (const Change& change : changes) {
          // A row out of turn spoils the count for good.
          if (change.op() == Op::insert)
            next_id.at(sink) = change.key().value(0).as_int64() == next_id.at(sink) ? next_id.at(sink) + 1 : 0;
        }
      };
    };
    engine.on("p", "cache", counting(0));
    engine.on("p", "slow", counting(1));
    engine.run({}, {.once = true});
    stalled = true;
    const std::jthread running([&](const std::stop_token& stop) { engine.run(stop); });
    trial.sql(fmt::format("INSERT INTO t SELECT seq, REPEAT('x', 100) FROM seq_1_to_{}", rows));
    CHECK(eventually([&] { return next_id[0] == rows + 1; }));
    CHECK(next_id[1] == 1);
    stalled = false;
    CHECK(eventually([&] { return next_id[1] == rows + 1; }));
    CHECK(eventually([&] {
      return server.value("SELECT COUNT(*) FROM information_schema.processlist WHERE command = 'Binlog Dump'") == "1";
    }));
    trial.sql(fmt::format("INSERT INTO t VALUES ({}, '')", rows + 1));
    CHECK(eventually([&] { return next_id[0] == rows + 2 && next_id[1] == rows + 2; }));
  });
}

}  // namespace tailrace::test
