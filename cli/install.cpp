#include <fmt/core.h>

#include "cli/commands.h"
#include "core/text.h"

namespace tailrace::cli {
namespace {

// As SQL, so that a dry run can be saved and applied by hand.
int print(const std::vector<PerPipeline<std::string>>& reports, std::string_view verb) {
  for (const auto& [pipeline, statements] : reports) {
    fmt::print("-- pipeline {}{}\n", shell_word(printable(pipeline, false)),
               statements.empty() ? fmt::format(": nothing to {} in the source", verb) : "");
    for (const std::string& statement : statements) fmt::print("{}\n", statement);
  }
  return 0;
}

}  // namespace

int install(const Config& config, const Arguments& arguments) {
  return print(Engine(config).install(arguments.dry_run), "create");
}

int uninstall(const Config& config, const Arguments& arguments) {
  return print(Engine(config).uninstall(arguments.dry_run), "remove");
}

}  // namespace tailrace::cli
