#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/position_store.h"
#include "engine/settings.h"

namespace tailrace {

// The other strategies of which the pipeline still has something, as far as the store knows.
[[nodiscard]] std::set<std::string> former_strategies(const PipelineSettings& pipeline, PositionStore& store);

// Removes from the source and the store what belongs to strategies that the pipeline has left, and that no sink stands
// in any more. The caller holds its lease.
void clear_after_handover(const PipelineSettings& pipeline, PositionStore& store);

// For a sink's status: what a handover has left to do. `checkpoint` is the sink's.
[[nodiscard]] std::vector<std::string> handover_warnings(const PipelineSettings& pipeline, PositionStore& store,
                                                         const Checkpoint& checkpoint);

}  // namespace tailrace
