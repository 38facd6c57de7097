#include <fmt/core.h>

#include "cli/commands.h"
#include "core/text.h"

namespace tailrace::cli {

int snapshot(const Config& config, const Arguments& arguments) {
  for (const std::string& table : Engine(config).snapshot(arguments.tables, arguments.selection)) {
    fmt::print("{} will be read again, by the run in progress or the next one\n", printable(table));
  }
  return 0;
}

}  // namespace tailrace::cli
