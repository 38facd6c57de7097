// What a handover means for sinks that are behind, away, or in the middle of a snapshot.

#include <fcntl.h>

#include <csignal>

#include "core/file.h"
#include "engine/handover.h"
#include "tailrace/engine.h"
#include "tests/engine/handover_trial.h"
#include "tests/support/callback.h"

namespace tailrace::test::handover {
namespace {

using Catch::Contains;

}  // namespace

TEST_CASE("sinks at different positions each get what they lack, under the same ids", "[handover]") {
  on_movers({"mariadb", "postgres"}, [](MovingTrial& trial) {
    for_pairs({{"trigger", "log"}, {"log", "trigger"}}, [&](const std::string& from, const std::string& to) {
      const std::string first = trial.sinks;
      const std::string all = first + file_sink("away") + file_sink("few") + "tables = ['others']\n";
      trial.sinks = all;
      trial.create_items(3);
      trial.create_items(1, "others");
      trial.begin_by(from);
      trial.sinks = first;
      trial.sql(trial.bump("id = 1") + trial.bump("id = 1", "others"));
      trial.once();
      trial.sql("DELETE FROM items WHERE id = 2");
      CHECK_THAT(trial.move_to(to).out, Contains(R"("out" gets 1 event )") && Contains(R"("away" gets 3 events)") &&
                                            Contains(R"("few" gets 1 event )"));
      trial.sql(trial.bump("id = 3"));
      trial.once();
      CHECK(trial.stored("relay") != "0");
      trial.sinks = all;
      trial.once();
      CHECK(trial.stored("relay") == "0");
      const auto changes_in = [&](const std::string& file) {
        Words ids;
        for (const Event& event : trial.events(file)) {
          if (event.op == "u" || event.op == "d") ids.push_back(event.id + json_at(event.line, "/source"));
        }
        return ids;
      };
      CHECK(changes_in("away.jsonl").size() == 4);
      CHECK(changes_in("away.jsonl") == changes_in("events.jsonl"));
      CHECK(strategies_of(trial.events("away.jsonl")) == from + " " + to);
      CHECK(ops_of(trial.events("few.jsonl")) == "ddl r snapshot_end u");
      trial.require_replay(trial.events("away.jsonl"));
    });
  });
}

TEST_CASE("a snapshot goes on where it was, for a callback that the command cannot reach", "[handover]") {
  on_movers({"mysql57", "postgres"}, [](MovingTrial& trial) {
    for_pairs({{"trigger", "log"}, {"timestamp", "log"}, {"log", "trigger"}}, [&](const std::string& from,
                                                                                  const std::string& to) {
      trial.sinks = std::string(cache_sink) + "checkpoint_interval = '0ms'\n";
      trial.create_items(2000);
      trial.sql(
          "CREATE TABLE notes (id INT PRIMARY KEY, updated_at TIMESTAMP NULL); INSERT INTO notes VALUES (1, NULL)");
      trial.use(from);
      std::string lines;
      run_callback(trial, lines, [&] { return contains(lines, R"("op":"r")"); });
      const std::size_t read = afters_of(parse_events(lines), "r").size();
      REQUIRE(read < 2000);
      trial.sql(trial.bump("id IN (1, 2000)") + "DELETE FROM items WHERE id = 2;");
      trial.move_to(to);
      trial.sql(trial.bump("id IN (1, 1999)"));
      run_callback(trial, lines);
      Events events = parse_events(lines);
      trial.require_replay(events);
      CHECK(afters_of(events, "r").size() <= 2001);
      CHECK(strategies_of(events) == from + " " + to);
      std::erase_if(events, [&](const Event& event) { return !contains(event.line, '"' + from + '"'); });
      CHECK(afters_of(events, "r").size() == read);
    });
  });
}

TEST_CASE("what waits from before the cut survives kills, and obeys rules that come later", "[handover]") {
  on_movers({"sqlite"}, [](MovingTrial& trial) {
    trial.sinks += "checkpoint_interval = '0ms'\n";
    trial.create_items(4000);
    trial.begin_by("trigger");
    trial.sql("UPDATE items SET note = 'classified'");
    for (int i = 0; i < 3; ++i) trial.sql(trial.bump("id > 0"));
    trial.move_to("timestamp");
    trial.settings += "[pipeline.table.items]\nexclude_columns = ['note']\n";
    const std::size_t size = harness::read_file(trial.path("events.jsonl")).size();
    const std::unique_ptr<Process> process = trial.start();
    REQUIRE(eventually([&] { return std::filesystem::file_size(trial.path("events.jsonl")) > size; }));
    process->stop(SIGKILL);
    trial.once();
    std::size_t by_triggers = 0;
    std::set<std::string> ids;
    for (const Event& event : trial.events()) {
      if (contains(event.line, "classified")) FAIL(event.line);
      ids.insert(event.id);
      by_triggers += event.op == "u" && event.before != "null" ? 1U : 0U;
    }
    CHECK(by_triggers == 16'000);
    CHECK(ids.size() == trial.events().size());
  });
}

TEST_CASE("a sink that stalls before the cut leaves nothing to pile up in the shadow table", "[handover]") {
  on_movers({"postgres"}, [](MovingTrial& trial) {
    harness::output_of({"mkfifo", trial.path("pipe")});
    const File pipe(trial.path("pipe"), O_RDWR);
    trial.sinks = "[[pipeline.sink]]\nname = 'stalled'\ntype = 'file'\npath = 'pipe'\n";
    trial.create_items(2000);
    trial.use("log");
    trial.expect(0, "install");
    const std::string stalled = std::exchange(trial.sinks, file_sink("stalled") + "snapshot = 'never'\n");
    trial.once();
    trial.sinks = stalled;
    trial.sql(trial.bump("id > 0"));
    trial.move_to("trigger");
    const std::unique_ptr<Process> process = trial.start_running();
    trial.sql(trial.bump("id = 1"));
    CHECK(eventually([&] { return trial.value("SELECT count(*) FROM " + trial.own_tables().front()) == "0"; }));
    CHECK(trial.stored("relay") != "0");
    process->stop(SIGKILL);
  });
}

TEST_CASE("resetting or dropping a sink lets go of what was kept for it", "[handover]") {
  on_movers({"sqlite"}, [](MovingTrial& trial) {
    trial.create_items(2);
    trial.begin_by("trigger");
    trial.sql(trial.bump("id = 1"));
    trial.move_to("timestamp");
    CHECK(trial.stored("relay") == "1");
    CHECK(trial.stored("trigger") == "0");
    if (const std::unique_ptr<PositionStore> store = inspect_store(trial.path("state"))) {
      CHECK(handover_warnings({.capture = {.pipeline = "p"}, .strategy = "timestamp"}, *store,
                              store->load({"p", "out"}).value_or(Checkpoint())) ==
            Words{"it has yet to get 1 event from before a handover"});
    }
    trial.expect(0, "position", {GENERATE("reset", "drop"), "--sink", "out"});
    CHECK(trial.stored("relay") == "0");
  });
}

TEST_CASE("rows that are marked as deleted come back with the log, and go again with stamps", "[handover]") {
  on_movers({"mariadb"}, [](MovingTrial& trial) {
    const bool sweeps = GENERATE(true, false);
    trial.stamps = fmt::format("soft_delete = 'note'\nhard_deletes = {}\n", sweeps);
    trial.create_items(3);
    trial.sql("UPDATE items SET note = 'gone' WHERE id = 2");
    trial.begin_by("timestamp");
    CHECK(ops_of(trial.new_events()) == "ddl r r snapshot_end");
    CHECK(contains(trial.move_to("log").err, "without `hard_deletes`") == !sweeps);
    trial.once();
    trial.require_replay();
    trial.move_to("timestamp");
    trial.once();
    CHECK(ops_of(trial.new_events()) == "u d");
  });
}

TEST_CASE("two pipelines on one table move together, and a third that stays is in their way", "[handover]") {
  on_movers({"mariadb"}, [](MovingTrial& trial) {
    const auto set_other = [&](const std::string& strategy) {
      trial.top = fmt::format("[[pipeline]]\nname = 'q'\nsource = '{}'\nstrategy = '{}'\n{}", trial.url, strategy,
                              file_sink("other"));
    };
    trial.create_items(2);
    set_other("trigger");
    trial.begin_by("trigger");
    trial.sql(trial.bump("id = 1"));
    trial.use("log");
    CHECK_THAT(trial.expect(2, "handover").err, Contains("already captured by the trigger strategy"));
    set_other("log");
    CHECK(Engine(Config::from_file(trial.config())).handover().size() == 2);
    CHECK_FALSE(trial.has_triggers());
    trial.sql(trial.bump("id = 2"));
    trial.once();
    trial.require_replay();
    trial.require_replay(trial.events("other.jsonl"));
    // The claims have moved too.
    trial.top.clear();
    trial.name = "newcomer";
    trial.use("timestamp");
    CHECK_THAT(trial.once(2).err, Contains("by the log strategy") && Contains("claimed"));
  });
}

}  // namespace tailrace::test::handover
