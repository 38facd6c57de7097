#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>

namespace tailrace {

// Of a name that this machine knows, or an offset as a time has it: "Europe/Berlin", "+08:00", "Z".
[[nodiscard]] std::optional<cctz::time_zone> find_zone(const std::string& name);

}  // namespace tailrace
