#pragma once

#include "engine/section.h"
#include "engine/settings.h"

// The config's keys for the trigger and the timestamp strategy.
namespace tailrace {

// From a [[pipeline]] whose strategy has been read.
void read_polling(Section& section, PipelineSettings& pipeline);

// The `timestamp` section within a pipeline's or a table's, if it has one.
[[nodiscard]] std::optional<timestamp::Options> read_timestamp(Section& parent, const PipelineSettings& pipeline);

}  // namespace tailrace
