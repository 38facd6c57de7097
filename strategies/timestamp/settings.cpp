#include "strategies/timestamp/settings.h"

namespace tailrace::timestamp {

Options Settings::of(const TableName& table) const {
  Options options = all;
  for (const bool literal : {false, true}) {
    for (const auto& [pattern, own] : tables) {
      if (!pattern.matches(table) || pattern.literal().has_value() != literal) continue;
      const auto take = [&, &from = own](auto key) {
        if (from.*key) options.*key = from.*key;
      };
      take(&Options::column);
      take(&Options::soft_delete);
      take(&Options::hard_deletes);
      take(&Options::zone);
      take(&Options::unit);
      take(&Options::overlap);
      take(&Options::sweep_interval);
    }
  }
  return options;
}

}  // namespace tailrace::timestamp
