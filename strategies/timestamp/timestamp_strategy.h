#pragma once

#include <memory>

#include "core/change_source.h"
#include "core/position_store.h"
#include "strategies/polling/poller.h"
#include "strategies/timestamp/settings.h"

namespace tailrace::timestamp {

// `store` outlives it.
[[nodiscard]] std::unique_ptr<Strategy> make_strategy(Capture capture, sql::Address address,
                                                      const polling::Settings& polling, Settings settings,
                                                      PositionStore& store);

}  // namespace tailrace::timestamp
