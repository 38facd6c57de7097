#pragma once

#include <memory>
#include <stop_token>

#include "core/change_source.h"
#include "strategies/polling/station.h"

namespace tailrace::polling {

// A reader of the outbox that `station` fills. All that it is given outlives it.
[[nodiscard]] std::unique_ptr<ChangeSource> make_outbox_source(const Capture& capture, const sql::Address& address,
                                                               Outbox& outbox, Station& station,
                                                               std::stop_token cancel);

}  // namespace tailrace::polling
