#include "sinks/kafka/position_topic.h"

#include <fmt/core.h>

#include <utility>

#include "core/text.h"

namespace tailrace::kafka {
namespace {

// For the markers of a transaction that has just ended to arrive.
constexpr Duration marker_patience = std::chrono::seconds(2);

class PartitionReader {
 public:
  using Take = std::function<void(std::int64_t offset, std::string_view key, std::optional<std::string_view> value)>;

  PartitionReader(const Settings& settings, const std::string& topic, const std::string& isolation, std::int64_t from)
      : client_(settings, RD_KAFKA_CONSUMER,
                {{"isolation.level", isolation},
                 {"enable.partition.eof", "true"},
                 {"enable.auto.commit", "false"},
                 {"auto.commit.enable", "false"},
                 {"auto.offset.reset", "error"},
                 {"check.crcs", "true"},
                 {"fetch.wait.max.ms", "10"},
                 {"fetch.error.backoff.ms", "100"},
                 {"queued.max.messages.kbytes", "16384"},
                 // librdkafka otherwise rests for a second whenever it has so many.
                 {"queued.min.messages", "10000000"}}),
        name_(topic),
        topic_(client_.topic(topic)),
        exists_(client_.partitions(topic_.get()) > 0) {
    if (exists_ && rd_kafka_consume_start(topic_.get(), 0, from) != 0) fail(rd_kafka_last_error());
  }
  PartitionReader(const PartitionReader&) = delete;
  PartitionReader& operator=(const PartitionReader&) = delete;
  ~PartitionReader() {
    if (exists_) rd_kafka_consume_stop(topic_.get(), 0);
  }

  [[nodiscard]] bool exists() const { return exists_; }
  // Where it last met the end of what it may see.
  [[nodiscard]] std::int64_t reached() const { return reached_; }

  // The partition's true end as of the last fetch, open transactions included.
  [[nodiscard]] std::int64_t end() {
    std::int64_t low = 0;
    std::int64_t high = -1;
    const rd_kafka_resp_err_t code = rd_kafka_get_watermark_offsets(client_.handle(), name_.c_str(), 0, &low, &high);
    if (high < 0) fail(code);
    return high;
  }

  // Reads until it has reached `offset`. False if nothing came for so long.
  [[nodiscard]] bool read_until(std::int64_t offset, Duration patience, const Take& take) {
    while (reached_ < offset) {
      const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
          rd_kafka_consume(topic_.get(), 0, milliseconds(patience)));
      if (!message) return false;
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        reached_ = message->offset;
        continue;
      }
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) fail(message->err);
      std::optional<std::string_view> value;
      if (message->payload != nullptr) value.emplace(static_cast<const char*>(message->payload), message->len);
      take(message->offset, {static_cast<const char*>(message->key), message->key_len}, value);
    }
    return true;
  }

  void read_visible(const Take& take) {
    if (!read_until(0, client_.patience(), take)) fail(RD_KAFKA_RESP_ERR__TIMED_OUT);
  }

 private:
  [[noreturn]] void fail(rd_kafka_resp_err_t code) {
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) throw denied("read", {name_});
    throw client_.trouble(fmt::format("did not give the position in {} ({})", name_, rd_kafka_err2str(code)));
  }

  Client client_;
  std::string name_;
  TopicHandle topic_;
  bool exists_;
  std::int64_t reached_ = -1;
};

// An open transaction starts at `from`. Might a commit of this sink's lie behind it?
bool hides_commit(const Settings& settings, const PositionPlace& place, Standing standing, std::int64_t from) {
  bool is_own_transaction = false;
  bool has_own = false;
  PartitionReader(settings, place.topic, "read_uncommitted", from)
      .read_visible([&](std::int64_t offset, std::string_view key, std::optional<std::string_view>) {
        if (!place.piece_of(key)) return;
        has_own = true;
        if (offset == from) is_own_transaction = standing == Standing::onlooker;
      });
  return has_own && !is_own_transaction;
}

void create_position_topic(Client& client, const std::string& topic, Creation creation) {
  NewTopics shape = {.partitions = 1,
                     .replication_factor = client.settings().new_topics.replication_factor,
                     .config = {{"cleanup.policy", "compact"}}};
  // Every start reads the last segment, which is never compacted. A table with many columns is a long piece.
  NewTopics tuned = shape;
  tuned.config.insert({{"segment.bytes", "16777216"}, {"max.message.bytes", "8388608"}});
  try {
    create_topic(client, topic, tuned, creation);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::sink) throw;
    create_topic(client, topic, shape, creation);  // A cluster's policy may forbid those sizes.
  }
}

}  // namespace

void prepare_position_topic(Client& client, rd_kafka_topic_t* topic, Creation creation) {
  const std::string name = rd_kafka_topic_name(topic);
  if (client.partitions(topic) == 0) {
    create_position_topic(client, name, creation);
    if (creation == Creation::trial) return;
    std::ignore = await_partitions(client, topic);
  }
  const Properties config = topic_config(client, name);
  const bool is_endless = value_in(config, "retention.ms") == "-1" && value_in(config, "retention.bytes") == "-1";
  if (!contains(value_in(config, "cleanup.policy"), "delete") || is_endless) return;
  throw Error(ErrorKind::unfit, fmt::format("Kafka would in time delete the position from the topic {}", name),
              {fmt::format("have it compacted: kafka-configs.sh --alter --topic {} --add-config cleanup.policy=compact",
                           name)});
}

Pieces read_position_topic(const Settings& settings, const PositionPlace& place, Standing standing) {
  Pieces pieces;
  PieceChanges pending;
  const auto take = [&](std::int64_t, std::string_view key, std::optional<std::string_view> value) {
    const std::optional<std::string> piece = place.piece_of(key);
    if (!piece) return;
    pending[*piece] = value;
    if (*piece != KeepingSink::head_piece) return;
    for (auto& [name, text] : std::exchange(pending, {})) {
      if (text) {
        pieces[name] = std::move(*text);
      } else {
        pieces.erase(name);
      }
    }
  };
  PartitionReader reader(settings, place.topic, "read_committed", RD_KAFKA_OFFSET_BEGINNING);
  if (!reader.exists()) {
    if (standing != Standing::holder) return pieces;
    throw Error(ErrorKind::transient, fmt::format("not every Kafka broker knows the topic {} yet", place.topic));
  }
  reader.read_visible(take);
  if (standing == Standing::passer_by) return pieces;
  const std::int64_t end = reader.end();
  if (reader.read_until(end, marker_patience, take) || !hides_commit(settings, place, standing, reader.reached()) ||
      reader.read_until(end, settings.service.options.read_timeout, take))
    return pieces;
  throw Error(ErrorKind::transient,
              fmt::format("another sink's open transaction hides the position in the topic {}", place.topic),
              {"it ends when that sink runs again, or after its `transaction_timeout`"});
}

}  // namespace tailrace::kafka
