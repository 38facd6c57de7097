#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "sinks/kafka/names.h"
#include "tailrace/config.h"
#include "tests/sinks/kafka_parts.h"
#include "tests/sinks/suite.h"
#include "tests/support/errors.h"

namespace tailrace::test::kafka {
namespace {

using Catch::Contains;

class Topics final : public suite::Place {
 public:
  Topics(Broker& broker, int number) : broker_(broker), prefix_(fmt::format("suite{}.", number)) {}

  std::string keys(const suite::Link& link) override {
    return fmt::format(
        "type = 'kafka'\nurl = 'kafka://127.0.0.1:{0}{1}'\nposition_topic = '{2}tailrace'\npartitions = 2\n"
        "route = {{ 'shard_*' = '{2}shards', '*' = '{2}{{table}}' }}",
        link.port, link.parameters, prefix_);
  }

  suite::Rows rows(const std::string& table) override {
    using Part = NameTemplate::Part;
    const Destination topic = {.parts = {{Part::Is::literal, prefix_}, {Part::Is::table, table}}};
    suite::Rows all;
    for (auto& [source, rows] : replay_partitions(broker_.read(tailrace::kafka::topic_name(topic)))) all.merge(rows);
    return all;
  }

  suite::Rejection reject(int /*id*/) override {
    broker_.configure(prefix_ + "items", "max.message.bytes", "50000");
    return {"too large", 60'000};
  }
  void accept(int /*id*/) override { broker_.configure(prefix_ + "items", "max.message.bytes", "2000000"); }

 private:
  Broker& broker_;
  std::string prefix_;
};

void passes_the_suite(Broker& broker) {
  int places = 0;
  suite::run({.new_place = [&] { return std::make_unique<Topics>(broker, ++places); },
              .port = broker.port(Broker::Listener::proxied),
              .proxy = &broker.proxy(),
              .is_exactly_once = true,
              .holds_keyless_tables = true});
}

struct Part {
  std::string name;
  void (*test)(Broker&);
};

void run_parts(Broker& broker, const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    INFO("in the part " << part.name);
    if (is_chosen(part.name)) part.test(broker);
  }
}

std::string mistakes_in(const std::string& keys, const std::string& url = "kafka://127.0.0.1") {
  return error_of([&] {
    return Config::from_string(
        fmt::format("[[pipeline]]\nname = 'p'\nsource = 'mysql://cdc@127.0.0.1/shop'\n"
                    "[[pipeline.sink]]\nname = 'out'\ntype = 'kafka'\nurl = '{}'\n{}",
                    url, keys));
  });
}

}  // namespace

TEST_CASE("the Kafka sink passes the suite on Kafka 4", "[kafka][long]") {
  if (!Broker::is_installed() || !is_installed("mariadb")) return;
  Broker broker(4);
  passes_the_suite(broker);
  if (!harness::environment("TAILRACE_FEWER_SERVERS").empty()) return;
  run_parts(broker, {{"once", delivers_once_under_kills},
                     {"fence", yields_to_a_second_process},
                     {"scram", explains_scram_on_kafka_4},
                     {"example", runs_the_example}});
}

TEST_CASE("the Kafka sink looks after its topics, position and logins on Kafka 3", "[kafka]") {
  if (!Broker::is_installed() || !is_installed("mariadb")) return;
  if (!harness::environment("TAILRACE_FEWER_SERVERS").empty()) return;
  Broker broker(3);
  run_parts(broker, {{"spread", spreads_rows_over_partitions},
                     {"names", keeps_names_apart},
                     {"changes", follows_changes_to_topics},
                     {"first", sends_a_first_message_alone},
                     {"formats", speaks_each_format},
                     {"later", leaves_a_later_format_alone},
                     {"sharing", shares_a_position_topic},
                     {"compaction", keeps_its_position_through_compaction},
                     {"timeout", stops_at_a_transaction_that_takes_too_long},
                     {"tls", uses_tls},
                     {"sasl", logs_in},
                     {"rights", names_each_missing_right}});
}

TEST_CASE("mistakes in a Kafka sink's keys are named", "[kafka][config]") {
  CHECK(mistakes_in("partitions = 6\nlibrdkafka = { 'compression.type' = 'zstd' }") == "no error");
  for (const std::string name : {"acks", "enable.idempotence", "transactional.id", "isolation.level", "partitioner"})
    CHECK_THAT(mistakes_in(fmt::format("librdkafka = {{ '{}' = '1' }}", name)), Contains("exit 2") && Contains(name));
  CHECK_THAT(mistakes_in("librdkafka = { 'compression.type' = 'rar' }"), Contains("does not take compression.type"));
  CHECK_THAT(mistakes_in("librdkafka = 'debug=all'"), Contains("must be a table"));
  CHECK_THAT(mistakes_in("route = 'a/{table}'"), Contains("cannot be called"));
  CHECK_THAT(mistakes_in("route = { orders = '..' }"), Contains("cannot be called"));
  CHECK_THAT(mistakes_in("position_topic = ''"), Contains("cannot be called"));
  CHECK_THAT(mistakes_in("partitions = 0\nreplication_factor = 'three'"),
             Contains("`partitions` must be") && Contains("`replication_factor` must be"));
  CHECK_THAT(mistakes_in("transaction_timeout = '10ms'"), Contains("from 1s to 24d"));
  CHECK_THAT(mistakes_in("sasl_mechanism = 'PLAIN'"), Contains("needs a user"));
  CHECK_THAT(mistakes_in("password = 's3cret'"), Contains("together") && !Contains("s3cret"));
  CHECK_THAT(mistakes_in("", "kafka://127.0.0.1/orders"), Contains("named by `route`"));
  CHECK_THAT(mistakes_in("", "kafka://127.0.0.1?ssl-mode=required"), Contains("kafkas://"));
}

TEST_CASE("every table gets a legal topic of its own", "[kafka][config]") {
  const Router router({.otherwise = NameTemplate("{schema}.{table}", NameTemplate::Scope::table)}, "p");
  const auto topic_of = [&](const std::string& db, const std::string& table) {
    return tailrace::kafka::topic_name(router.destination_of({db, table}));
  };
  CHECK(topic_of("shop", "Order-items_2") == "shop.Order-items_2");
  // A topic's name has to stay as it is from release to release.
  CHECK(topic_of("shop", "é items") == "shop.__items-2fb96930");
  const std::string long_name(300, 'x');
  const Words topics = {topic_of("a.b", "c"), topic_of("a", "b.c"),           topic_of("a", "b_c"),
                        topic_of("a", "b c"), topic_of("a", "订单"),          topic_of("a", "客户"),
                        topic_of("", "."),    topic_of("a", long_name + "1"), topic_of("a", long_name + "2")};
  CHECK(std::set(topics.begin(), topics.end()).size() == topics.size());
  for (const std::string& topic : topics) CHECK_NOTHROW(tailrace::kafka::require_legal(topic));
}

}  // namespace tailrace::test::kafka
