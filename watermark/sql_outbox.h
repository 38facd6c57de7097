#pragma once

#include <memory>
#include <string>

#include "core/outbox.h"
#include "watermark/store_database.h"

namespace tailrace {

// One pipeline's rows in the store's tables of entries, notes and keys.
[[nodiscard]] std::unique_ptr<Outbox> make_outbox(StoreDatabase& database, std::string pipeline);

}  // namespace tailrace
