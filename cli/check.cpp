#include <fmt/core.h>

#include <set>

#include "cli/commands.h"
#include "core/text.h"

namespace tailrace::cli {

int check(const Config& config, const Arguments& /*arguments*/) {
  std::set<ErrorKind> kinds;
  std::size_t errors = 0;
  std::size_t warnings = 0;
  for (const auto& [pipeline, findings] : Engine(config).check()) {
    fmt::print("pipeline \"{}\"\n", printable(pipeline));
    for (const Finding& finding : findings) {
      const char* label = "ok";
      if (finding.severity == Severity::warning) {
        label = "warning";
        ++warnings;
      } else if (finding.severity == Severity::error) {
        label = "error";
        ++errors;
        kinds.insert(finding.kind);
      }
      fmt::print("  {:9}{}\n", label, printable(finding.problem));
      for (const std::string& remedy : finding.remedies) fmt::print("  {:9}  {}\n", "", printable(remedy));
    }
  }
  fmt::print("{}, {}\n", counted(errors, "error"), counted(warnings, "warning"));
  if (kinds.empty()) return 0;
  return static_cast<int>(kinds.contains(ErrorKind::data_loss) ? ErrorKind::data_loss : *kinds.begin());
}

}  // namespace tailrace::cli
