#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "core/log.h"

namespace tailrace::cli {

int init(const Questions& questions) {
  const Advice advice = advise(questions);
  fmt::print("{}", advice.config);
  const auto is_left_out = [](const TableAdvice& table) { return table.strategy.empty(); };
  if (std::ranges::all_of(advice.tables, is_left_out)) {
    throw Error(ErrorKind::unfit, "no strategy fits any of the tables", {"the reasons are on standard output"});
  }
  for (const TableAdvice& table : advice.tables) {
    if (is_left_out(table)) log::warn("no strategy fits {}, so the config leaves it out", table.table);
  }
  return 0;
}

}  // namespace tailrace::cli
