#pragma once

#include <memory>

#include "strategies/polling/poller.h"
#include "strategies/timestamp/settings.h"

namespace tailrace::timestamp {

// The poller of stamped tables: it takes the source's horizon, has each table polled, and paces the sweeps.
// `settings` outlives it.
[[nodiscard]] std::unique_ptr<polling::Poller> make_scanner(const polling::Poller::Context& context,
                                                            const Settings& settings);

}  // namespace tailrace::timestamp
