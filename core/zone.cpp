#include "core/zone.h"

#include "core/units.h"

namespace tailrace {

std::optional<cctz::time_zone> find_zone(const std::string& name) {
  if (name.starts_with('+') || name.starts_with('-') || name == "Z") {
    if (const auto ms = parse_time("1970-01-01T00:00:00" + name))
      return cctz::fixed_time_zone(cctz::seconds(-*ms / 1000));
  }
  cctz::time_zone zone;
  if (is_zone_name(name) && cctz::load_time_zone(name, &zone)) return zone;
  return std::nullopt;
}

}  // namespace tailrace
