#pragma once

#include <filesystem>
#include <memory>
#include <variant>

#include "core/position_store.h"
#include "sql/address.h"

namespace tailrace {

// A folder for an embedded store, or a database on a server.
using StorePlace = std::variant<std::filesystem::path, sql::Address>;

// Opens the store, which is made if there has never been one, and verifies its positions.
[[nodiscard]] std::unique_ptr<PositionStore> open_store(const StorePlace& place);

// The same, but where there has never been a store it leaves the place alone and gives an empty one.
[[nodiscard]] std::unique_ptr<PositionStore> inspect_store(const StorePlace& place);

// A store that ends with the object.
[[nodiscard]] std::unique_ptr<PositionStore> open_memory_store();

}  // namespace tailrace
