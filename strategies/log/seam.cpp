#include "strategies/log/seam.h"

#include <algorithm>
#include <utility>

namespace tailrace {

Position position_of_all_tables(Strategy& log, const Mark& mark) {
  std::vector<TableState> tables;
  for (TableName& name : log.tables({})) tables.push_back({.name = std::move(name)});
  return {.strategy = std::string(log.name()), .mark = mark, .tables = TableStates(std::move(tables))};
}

bool are_all_described(const TableStates& tables) {
  const auto has_shape = [](const TableStates::Entry& table) { return table->shape != nullptr; };
  return !tables.snapshot_pending() && std::ranges::all_of(tables.entries(), has_shape);
}

}  // namespace tailrace
