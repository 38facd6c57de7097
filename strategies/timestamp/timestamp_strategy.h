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

// Those that it last ran with, from its outbox's notes.
[[nodiscard]] std::optional<Settings> last_settings(const std::map<std::string, std::string>& notes);

}  // namespace tailrace::timestamp
