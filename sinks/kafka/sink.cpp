#include "sinks/kafka/sink.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/hash.h"
#include "core/log.h"
#include "core/text.h"
#include "sinks/kafka/admin.h"
#include "sinks/kafka/check.h"
#include "sinks/kafka/position_topic.h"

namespace tailrace::kafka {
namespace {

constexpr std::string_view count_piece = "k:";
constexpr std::string_view keys_piece = "y:";

// As the Java client chooses.
std::int32_t partition_of(const rd_kafka_topic_t* topic, std::string_view key, std::int32_t partitions) {
  return rd_kafka_msg_partitioner_murmur2(topic, key.data(), key.size(), partitions, nullptr, nullptr);
}

}  // namespace

KafkaSink::KafkaSink(Settings settings, SinkId id, std::string_view strategy, const MakeEncoder& make_encoder)
    : settings_(std::move(settings)),
      id_(std::move(id)),
      place_(settings_, id_),
      router_(settings_.routes, id_.pipeline),
      claims_(router_, place_.topic),
      dead_letters_(settings_.dead_letter, id_, strategy),
      encoder_(make_encoder([this](const TableName& table) {
        return MessageTarget{topic_of(table), router_.destination_of(table).is_merged};
      })) {
  lessons_.batch_bytes =
      parse_number<std::size_t>(value_in(settings_.client, "batch.size")).value_or(lessons_.batch_bytes);
}

std::vector<Finding> KafkaSink::check(std::span<const TableName> tables) {
  return check_cluster(settings_, place_, router_, tables);
}

Pieces KafkaSink::read_pieces() { return read_position_topic(settings_, place_, Standing::onlooker); }

Pieces KafkaSink::glance_at_pieces() { return read_position_topic(settings_, place_, Standing::passer_by); }

Pieces KafkaSink::connect() {
  disconnect();
  producer_ = std::make_unique<Producer>(settings_, place_.transactional_id, lessons_);
  prepare_position_topic(producer_->client(), producer_->topic(place_.topic), Creation::real);
  producer_->take_over();
  return read_position_topic(settings_, place_, Standing::holder);
}

void KafkaSink::start(const Pieces& pieces, const Position& position) {
  for (const auto& piece : pieces) {
    if (piece.first.starts_with(count_piece) || piece.first.starts_with(keys_piece)) notes_.insert(piece);
  }
  for (const TableStates::Entry& table : position.tables.entries()) {
    if (table->announced != 0 && (!settings_.tables || settings_.tables->matches(table->name)))
      claims_.claim(table->name);
  }
}

void KafkaSink::disconnect() noexcept {
  lanes_.clear();
  topics_.clear();
  producer_.reset();
  encoder_->reset();
  claims_.clear();
  notes_.clear();
  new_notes_.clear();
  noted_.clear();
  has_uncommitted_ = false;
  last_rejected_.reset();
}

void KafkaSink::write(std::span<const Record> records, std::uint64_t first_seq) {
  has_uncommitted_ = true;
  const Projection* last = nullptr;
  for (const Record& record : records) {
    if (record.op == Op::ddl) follow_ddl(record);
    if (record.is_row() && std::exchange(last, record.shown) != record.shown &&
        noted_.insert(record.table().name).second)
      note_keys(record.table(), nullptr);
  }
  encoder_->encode(records, first_seq, *this);
  encoder_->sent();
  producer_->look();
}

void KafkaSink::commit_with(const PieceChanges& changes) {
  encoder_->finish(*this);
  encoder_->sent();
  dead_letters_.sync();
  for (const auto& [name, text] : std::exchange(new_notes_, {})) send_piece(name, text);
  for (const auto& [name, text] : changes) {
    if (name != head_piece) send_piece(name, text);
  }
  const auto head = changes.find(head_piece);
  send_piece(head_piece, head != changes.end() ? head->second : std::nullopt);
  producer_->commit();
  has_uncommitted_ = false;
}

void KafkaSink::send_piece(const std::string& name, const std::optional<std::string>& text) {
  const std::string key = place_.key_of(name);
  const Content content{.key = key, .value = text};
  if (size_of(content) > lessons_.topics[place_.topic].most_bytes) {
    throw Error(
        ErrorKind::sink,
        fmt::format("a part of the position has {} bytes, too many for the topic {}", size_of(content), place_.topic),
        {"raise that topic's max.message.bytes, and run again: nothing is lost"});
  }
  producer_->send(producer_->topic(place_.topic), 0, content);
}

void KafkaSink::follow_ddl(const Record& ddl) {
  const TableName& table = ddl.table().name;
  const TableName* const former = ddl.notice->renamed_from;
  if (former != nullptr) claims_.release(*former);
  if (ddl.notice->table_gone) {
    claims_.release(table);
    remember(piece_name(keys_piece, origin_of(table)), std::nullopt);
    return;
  }
  claims_.claim(table);
  note_keys(ddl.table(), former);
  if (former != nullptr && topic_of(*former) != topic_of(table)) {
    log::warn("{}: {} is now {} and goes to the topic {}, which gets the earlier rows only from `tailrace snapshot`",
              id_.text(), former->text(), table.text(), topic_of(table));
  }
}

// A key holds its columns' names and any origin, so with others a row goes to another partition.
void KafkaSink::note_keys(const Table& table, const TableName* former) {
  const auto spell = [&](const KeyPart& part) {
    return fmt::format("{}\n{}", table.columns[part.column].name, kind_name(table.columns[part.column].kind));
  };
  const std::string origin = router_.destination_of(table.name).is_merged ? origin_of(table.name) : "";
  const std::string topic = topic_of(table.name) + " ";
  const std::string now = fmt::format("{}{:016x}", topic, hash64(join_each(table.key, "\n", spell), hash64(origin)));
  const std::string earlier = piece_name(keys_piece, origin_of(former != nullptr ? *former : table.name));
  const std::string before = value_in(notes_, earlier);
  if (former != nullptr) remember(earlier, std::nullopt);
  remember(piece_name(keys_piece, origin_of(table.name)), now);
  // follow_ddl() tells of a rename to another topic.
  if (before.empty() || before == now || (former != nullptr && !before.starts_with(topic))) return;
  log::warn("{}: {} has another {} than it had, so {}", id_.text(), table.name.text(),
            before.starts_with(topic) ? "key" : "topic",
            settings_.takes_snapshots ? "it is read again"
                                      : "its rows are in their new places only after `tailrace snapshot`");
  if (settings_.takes_snapshots) read_again(table.name);
}

void KafkaSink::remember(const std::string& piece, const std::optional<std::string>& text) {
  if (value_in(notes_, piece) == text.value_or("")) return;
  new_notes_[piece] = text;
  notes_[piece] = text.value_or("");
}

void KafkaSink::take(const Message& message) {
  const Record& record = *message.record;
  const Lane& lane = lane_of(record.table().name);
  send(message, lane);
  // The old topic's readers have to learn that the table has left it.
  if (!settings_.repeats_renames || !message.is_about_table() || record.notice->renamed_from == nullptr) return;
  const Lane& former = lane_of(*record.notice->renamed_from);
  if (former.topic != lane.topic) send(message, former);
}

void KafkaSink::send(const Message& message, const Lane& lane) {
  const Topic& topic = *lane.topic;
  Content content{message.key, message.value, message.headers};
  std::string unique_key;
  if (!content.key && topic.rules.needs_keys) {
    unique_key = fmt::format(R"({{"_tailrace_message":"{}.{}"}})", message.seq, made_up_keys_++);
    content.key = unique_key;
  }
  if (const std::size_t size = size_of(content); size > topic.rules.most_bytes) {
    reject(*message.record, message.seq,
           fmt::format("its message of {} bytes is too large for the max.message.bytes of the topic {}", size,
                       rd_kafka_topic_name(topic.handle)));
  } else if (const std::optional<std::int32_t> chosen = message.partition(topic.partitions)) {
    producer_->send(topic.handle, *chosen, content);
  } else if (message.is_about_table()) {
    for (std::int32_t each = 0; each < topic.partitions; ++each) producer_->send(topic.handle, each, content);
  } else {
    producer_->send(topic.handle,
                    message.key ? partition_of(topic.handle, *message.key, topic.partitions) : lane.keyless_partition,
                    content);
  }
}

void KafkaSink::reject(const Record& record, std::uint64_t seq, std::string_view reason) {
  // An event may be several messages.
  if (std::exchange(last_rejected_, seq) != seq) dead_letters_.reject(record, seq, reason);
}

std::string KafkaSink::topic_of(const TableName& table) const { return topic_name(router_.destination_of(table)); }

const KafkaSink::Lane& KafkaSink::lane_of(const TableName& table) {
  if (const auto known = lanes_.find(table); known != lanes_.end()) return known->second;
  const Destination destination = router_.destination_of(table);
  const Topic& topic = open_topic(topic_name(destination));
  const std::int32_t keyless =
      destination.is_merged ? partition_of(topic.handle, origin_of(table), topic.partitions) : 0;
  return lanes_[table] = {&topic, keyless};
}

const KafkaSink::Topic& KafkaSink::open_topic(const std::string& name) {
  if (const auto known = topics_.find(name); known != topics_.end()) return known->second;
  Client& client = producer_->client();
  Topic topic{.handle = producer_->topic(name), .rules = lessons_.topics[name]};
  topic.partitions = client.partitions(topic.handle);
  const bool is_new = topic.partitions == 0;
  if (is_new) {
    create_topic(client, name, settings_.new_topics, Creation::real);
    topic.partitions = await_partitions(client, topic.handle);
  }
  note_partitions(name, topic.partitions, is_new);
  const Properties config = topic_config(client, name);
  topic.rules.needs_keys = topic.rules.needs_keys || contains(value_in(config, "cleanup.policy"), "compact");
  const auto most = parse_number<std::size_t>(value_in(config, "max.message.bytes"));
  topic.rules.most_bytes = std::min(topic.rules.most_bytes, most.value_or(topic.rules.most_bytes));
  // librdkafka has one size for the batches of all topics, and takes it only at its start.
  if (most && *most > 0 && *most < lessons_.batch_bytes) {
    lessons_.batch_bytes = *most;
    throw Error(ErrorKind::transient,
                fmt::format("the topic {} needs a new connection with a batch.size of {}", name, *most));
  }
  return topics_[name] = topic;
}

void KafkaSink::note_partitions(const std::string& topic, std::int32_t partitions, bool is_new) {
  const std::string piece = fmt::format("{}{:016x}", count_piece, hash64(topic));
  const std::string before = value_in(notes_, piece);
  const std::string now = std::to_string(partitions);
  remember(piece, now);
  if (before.empty() || (before == now && !is_new)) return;
  log::warn("{}: the topic {} {}; `tailrace snapshot` sends its tables anew", id_.text(), topic,
            is_new
                ? "had been deleted, and starts again without the earlier events"
                : fmt::format("has gone from {} to {} partitions, so a row's events may now be in two", before, now));
}

}  // namespace tailrace::kafka
