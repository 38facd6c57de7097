#include <fmt/core.h>

#include "cli/commands.h"
#include "core/text.h"

namespace tailrace::cli {

int handover(const Config& config, const Arguments& arguments) {
  HandoverOptions options;
  options.patience = arguments.run.timeout.value_or(options.patience);
  for (const auto& [pipeline, lines] : Engine(config).handover(options)) {
    const std::string subject = fmt::format(R"(pipeline "{}")", printable(pipeline, false));
    if (lines.empty()) fmt::print("{}: nothing to hand over\n", subject);
    for (const std::string& line : lines) fmt::print("{}: {}\n", subject, printable(line, false));
  }
  return 0;
}

}  // namespace tailrace::cli
