#pragma once

#include <cstdint>

#include "sinks/kafka/admin.h"
#include "sinks/kafka/names.h"
#include "sinks/keeping_sink.h"

// The topic that holds a sink's pieces, all in its first partition.
//
// Invariant: a commit writes the head last, and a piece counts only once a head has followed it. So a reader that
// another sink's open transaction holds up in the middle of a commit still sees a whole position.
namespace tailrace::kafka {

// Creates it if it is missing. Throws if Kafka would in time delete what it holds.
void prepare_position_topic(Client& client, rd_kafka_topic_t* topic, Creation creation);

enum class Standing : std::uint8_t {
  holder,     // No transaction of this sink's is open.
  onlooker,   // One may be: that of a running process, or of a killed one.
  passer_by,  // The same, and it is content with what lies before any open transaction.
};

// All that had been committed when it was called.
[[nodiscard]] Pieces read_position_topic(const Settings& settings, const PositionPlace& place, Standing standing);

}  // namespace tailrace::kafka
