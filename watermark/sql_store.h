#pragma once

#include <filesystem>
#include <memory>

#include "core/position_store.h"

namespace tailrace {

// The version of what a store holds. A store of a later one is refused untouched.
inline constexpr int store_format = 1;

// Opens the embedded store in `folder`, which is made if there has never been one, and verifies all of it.
[[nodiscard]] std::unique_ptr<PositionStore> open_store(const std::filesystem::path& folder);

// The same, but where there has never been a store it leaves the folder alone and gives an empty one.
[[nodiscard]] std::unique_ptr<PositionStore> inspect_store(const std::filesystem::path& folder);

// A store that ends with the object.
[[nodiscard]] std::unique_ptr<PositionStore> open_memory_store();

}  // namespace tailrace
