#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <utility>

#include "core/text.h"
#include "sinks/kafka/producer.h"
#include "tests/sinks/kafka_parts.h"

namespace tailrace::test::kafka {
namespace {

using Catch::Contains;

void lose_state(const Trial& trial) { REQUIRE(std::filesystem::remove_all(trial.path("state")) > 0); }

// Kills it when half of a source's transaction has gone to the broker.
void kill_within_a_transaction(Broker& broker, KafkaTrial& trial) {
  trial.sql("INSERT INTO bag SELECT n, IF(n > 250, 'second half', '') FROM " + numbers(500) + " ORDER BY n");
  harness::Proxy& proxy = broker.proxy();
  const std::string sinks = trial.sinks;
  trial.configure("librdkafka = { 'batch.num.messages' = '20' }", fmt::format("kafka://127.0.0.1:{}", proxy.port()));
  trial.kill_at(proxy, "second half");
  CHECK(eventually([&] { return broker.read_uncommitted(trial.topic("bag")).size() > 100; }));
  CHECK(afters_of(events_in(trial.read("bag")), "c").empty());
  trial.sinks = sinks;
}

}  // namespace

void delivers_once_under_kills(Broker& broker) {
  KafkaTrial trial(broker, "once", "partitions = 3\nbatch_size = 2");
  trial.create_counters(30);
  trial.sql("CREATE TABLE bag (n INT, note TEXT)");
  trial.once();
  kill_within_a_transaction(broker, trial);
  {
    const Writers writers(trial.host(), trial.db(), 1, Writers::bumping(30));
    for (std::size_t kills = 0; kills < 4; ++kills) {
      const std::size_t shown = trial.read("counters").size();
      const auto process = trial.start();
      KafkaTrial::await_that(*process, [&] { return trial.read("counters").size() > shown; });
      writers.await_writes(static_cast<int>(kills * 7));
      process->stop(SIGKILL);
      if (kills % 2 == 1) lose_state(trial);
    }
  }
  trial.once();
  trial.require_equal();
  // No second snapshot, and each change once and in order.
  require_rising_versions(events_in(trial.read("counters")), true);
  CHECK(broker.read_uncommitted(trial.topic("bag")).size() > trial.read("bag").size() + 100);
}

void yields_to_a_second_process(Broker& broker) {
  KafkaTrial trial(broker, "fence");
  trial.create_items(3);
  const auto first = trial.start();
  KafkaTrial::await_that(*first, [&] { return trial.differences().empty(); });

  INFO("commands that only look do not take over");
  trial.expect(0, "check");
  trial.expect(0, "status");
  trial.sql(trial.bump("id = 1"));
  KafkaTrial::await_that(*first, [&] { return trial.differences().empty(); });

  first->signal(SIGSTOP);
  trial.top = "state = 'elsewhere'\n";
  trial.sql(trial.bump("id = 2"));
  const auto second = trial.start();
  KafkaTrial::await_that(*second, [&] { return trial.differences().empty(); });
  first->signal(SIGCONT);
  const Exit exit = first->wait();
  CHECK_THAT(exit.err, Contains("another process has taken over") && !Contains("trying again"));
  CHECK(exit.code == 2);
  trial.sql(trial.bump("id = 3"));
  KafkaTrial::await_that(*second, [&] { return trial.differences().empty(); });
  CHECK(second->stop(SIGTERM).code == 0);
  require_rising_versions(events_in(trial.read("items")), true);
}

void leaves_a_later_format_alone(Broker& broker) {
  KafkaTrial trial(broker, "later");
  trial.create_items(3);
  const auto holder = trial.start();
  KafkaTrial::await_that(*holder, [&] { return trial.differences().empty(); });

  tailrace::kafka::Lessons lessons;
  tailrace::kafka::Producer later(broker.settings(), "a later version", lessons);
  rd_kafka_topic_t* const topic = later.topic(trial.position_topic());
  REQUIRE(later.client().partitions(topic) == 1);
  later.take_over();
  later.send(topic, 0, {.key = R"(["later","out","p:head"])", .value = "2 unknown"});
  later.commit();
  trial.top = "state = 'elsewhere'\n";
  CHECK_THAT(trial.once(2).err, Contains("the later tailrace that"));

  INFO("the holder has not been fenced");
  trial.sql(trial.bump("id = 1"));
  KafkaTrial::await_that(*holder, [&] { return trial.differences().empty(); });
  CHECK(holder->stop(SIGTERM).code == 0);
}

void shares_a_position_topic(Broker& broker) {
  const std::string topic = "tailrace-shared";
  KafkaTrial trial(broker, "sharing");
  trial.configure(fmt::format("position_topic = '{}'", topic),
                  fmt::format("kafka://{}?read_timeout=2s", broker.settings().service.text()));
  trial.create_items(3);
  trial.once();

  tailrace::kafka::Lessons lessons;
  tailrace::kafka::Producer other(broker.settings(), "other", lessons);
  REQUIRE(other.client().partitions(other.topic(topic)) == 1);
  other.take_over();
  other.send(other.topic(topic), 0, {.key = R"(["other","out","p:head"])", .value = "not ours"});
  REQUIRE(eventually([&] { return broker.read_uncommitted(topic).back().value == "not ours"; }));

  INFO("an open transaction after our last commit hides nothing");
  trial.sql(trial.bump("id = 1"));
  trial.once();

  INFO("one before it does, and the older position is not taken for the last");
  trial.sql(trial.bump("id = 2"));
  const auto process = trial.start();
  KafkaTrial::await_that(*process, [&] { return contains(process->err(), "open transaction hides the position"); });
  other.commit();
  KafkaTrial::await_that(*process, [&] { return trial.differences().empty(); });
  CHECK(process->stop(SIGTERM).code == 0);
  require_rising_versions(events_in(trial.read("items")), true);
}

void keeps_its_position_through_compaction(Broker& broker) {
  KafkaTrial trial(broker, "compaction");
  trial.create_items(3);
  trial.create_items(3, "untouched");
  const std::string topic = trial.position_topic();
  broker.create(topic, 1);
  CHECK_THAT(trial.once(2).err, Contains("would in time delete the position") && Contains("cleanup.policy=compact"));
  CHECK_THAT(trial.expect(2, "check").out, Contains("would in time delete the position"));
  broker.remove(topic);
  broker.create(topic, 1, {{"cleanup.policy", "compact"}, {"segment.ms", "50"}, {"min.cleanable.dirty.ratio", "0"}});

  const auto process = trial.start();
  KafkaTrial::await_that(*process, [&] { return trial.differences().empty(); });
  const auto is_head = [](const Message& message) { return message.key == R"(["compaction","out","p:head"])"; };
  const Messages early = broker.read(topic);
  const auto first_head = std::ranges::find_if(early, is_head);
  REQUIRE(first_head != early.end());
  KafkaTrial::await_that(*process, [&] {
    trial.sql(trial.bump("id = 1"));
    return std::ranges::count(broker.read(topic), first_head->value, &Message::value) == 0;
  });
  process->stop(SIGKILL);
  lose_state(trial);
  trial.sql(trial.bump("id = 2"));
  trial.once();
  trial.require_equal();
  require_rising_versions(events_in(trial.read("items")), true);
  CHECK(ops_of(events_in(trial.read("untouched"))) == "ddl r r r snapshot_end");

  INFO("a lost position is not taken for a first run");
  broker.remove(topic);
  CHECK_THAT(trial.once(3).err, Contains("holds no position"));
  CHECK(broker.config(topic)["cleanup.policy"] == "compact");
  trial.expect(0, "position", {"reset"});
  trial.once();
  trial.require_equal();
  CHECK_THAT(ops_of(events_in(trial.read("untouched"))), Catch::EndsWith("t r r r snapshot_end"));

  trial.expect(0, "position", {"drop", "--sink", "out"});
  CHECK(eventually([&] {
    std::map<std::optional<std::string>, bool> is_kept;
    for (const Message& message : broker.read(topic)) is_kept[message.key] = message.value.has_value();
    return std::ranges::none_of(is_kept, [](const auto& piece) { return piece.second; });
  }));
}

void stops_at_a_transaction_that_takes_too_long(Broker& broker) {
  KafkaTrial trial(broker, "timeout");
  trial.create_items(3);
  trial.once();
  trial.configure("transaction_timeout = '16m'");
  CHECK_THAT(trial.once(2).err, Contains("is more than Kafka allows"));
  CHECK_THAT(trial.expect(2, "check").out, Contains("is more than Kafka allows"));

  harness::Proxy& proxy = broker.proxy();
  trial.configure("transaction_timeout = '1s'", fmt::format("kafka://127.0.0.1:{}", proxy.port()));
  trial.sql("UPDATE items SET note = 'is held up', version = 1 WHERE id = 1");
  proxy.before("is held up", [] { std::this_thread::sleep_for(Duration(1100)); });
  const Exit exit = trial.start()->wait();
  proxy.before("", {});
  CHECK_THAT(exit.err, Contains("outlasted the `transaction_timeout` of 1s twice") && !Contains("taken over"));
  CHECK(exit.code == 5);
  trial.configure("");
  trial.once();
  trial.require_equal();
  require_rising_versions(events_in(trial.read("items")), true);
}

}  // namespace tailrace::test::kafka
