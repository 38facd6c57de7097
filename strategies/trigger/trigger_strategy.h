#pragma once

#include <memory>

#include "core/change_source.h"
#include "core/position_store.h"
#include "strategies/polling/poller.h"

namespace tailrace::trigger {

// `store` outlives it.
[[nodiscard]] std::unique_ptr<Strategy> make_strategy(Capture capture, sql::Address address,
                                                      const polling::Settings& settings, PositionStore& store);

}  // namespace tailrace::trigger
