#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "sinks/dead_letters.h"
#include "sinks/formats/message.h"
#include "sinks/kafka/names.h"
#include "sinks/kafka/producer.h"
#include "sinks/keeping_sink.h"

namespace tailrace::kafka {

// Sends events to topics, in transactions that also write the position.
//
// Invariant: the replay rule holds for each partition alone. A key's messages all go to one, a table without a key has
// only one, and what concerns a whole table goes to every one.
class KafkaSink final : public KeepingSink, private MessageTaker {
 public:
  using MakeEncoder = std::function<std::unique_ptr<MessageEncoder>(TargetOf)>;

  KafkaSink(Settings settings, SinkId id, std::string_view strategy, const MakeEncoder& make_encoder);

  [[nodiscard]] std::vector<Finding> check(std::span<const TableName> tables) override;
  void write(std::span<const Record> records, std::uint64_t first_seq) override;

 private:
  struct Topic {
    rd_kafka_topic_t* handle = nullptr;
    std::int32_t partitions = 0;
    TopicRules rules;
  };

  // Where one table's messages go.
  struct Lane {
    const Topic* topic = nullptr;
    std::int32_t keyless_partition = 0;
  };

  [[nodiscard]] Pieces read_pieces() override;
  [[nodiscard]] Pieces glance_at_pieces() override;
  [[nodiscard]] Pieces connect() override;
  void start(const Pieces& pieces, const Position& position) override;
  [[nodiscard]] bool has_uncommitted() const override { return has_uncommitted_; }
  void commit_with(const PieceChanges& changes) override;
  void disconnect() noexcept override;

  void take(const Message& message) override;
  void reject(const Record& record, std::uint64_t seq, std::string_view reason) override;

  void follow_ddl(const Record& ddl);
  void note_keys(const Table& table, const TableName* former);
  void remember(const std::string& piece, const std::optional<std::string>& text);
  [[nodiscard]] std::string topic_of(const TableName& table) const;
  [[nodiscard]] const Lane& lane_of(const TableName& table);
  [[nodiscard]] const Topic& open_topic(const std::string& name);
  void note_partitions(const std::string& topic, std::int32_t partitions, bool is_new);
  void send(const Message& message, const Lane& lane);
  void send_piece(const std::string& name, const std::optional<std::string>& text);

  const Settings settings_;
  const SinkId id_;
  const PositionPlace place_;
  const Router router_;
  TopicClaims claims_;
  DeadLetters dead_letters_;
  std::unique_ptr<MessageEncoder> encoder_;
  Lessons lessons_;

  // Of one connection.
  std::unique_ptr<Producer> producer_;
  std::map<std::string, Topic> topics_;
  std::map<TableName, Lane> lanes_;
  Pieces notes_;  // The partition count of each topic that it has written to, and how it has keyed each table.
  PieceChanges new_notes_;
  std::set<TableName> noted_;  // Those whose rows have been compared with the notes.
  bool has_uncommitted_ = false;
  std::uint64_t made_up_keys_ = 0;
  std::optional<std::uint64_t> last_rejected_;
};

}  // namespace tailrace::kafka
