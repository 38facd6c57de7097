#pragma once

#include <memory>
#include <stop_token>

#include "core/change_source.h"
#include "strategies/log/postgres/slot_keeper.h"

namespace tailrace::postgres {

// All three must outlive it.
[[nodiscard]] std::unique_ptr<ChangeSource> make_wal_source(const Capture& capture, const Endpoint& endpoint,
                                                            SlotKeeper& keeper, std::stop_token cancel);

}  // namespace tailrace::postgres
