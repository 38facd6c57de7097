#include <fcntl.h>
#include <unistd.h>

#include <functional>

#include "cli/commands.h"
#include "cli/progress_display.h"
#include "cli/stop_signals.h"
#include "cli/verify_report.h"
#include "core/file.h"
#include "core/log.h"

namespace tailrace::cli {
namespace {

// Written before the work too, so that a wrong path costs no time and an old report never passes for the new one.
void write_report(const std::string& path, std::string_view text) {
  if (path.empty()) return;
  const std::filesystem::path extension = std::filesystem::path(path).extension();
  std::error_code ignored;
  if (extension != ".html" && extension != ".htm" && std::filesystem::is_regular_file(path, ignored) &&
      std::filesystem::file_size(path, ignored) > 0) {
    throw Error(ErrorKind::unfit, fmt::format("--html would overwrite {}", path), {"give a name that ends in .html"});
  }
  try {
    File(path, O_WRONLY | O_CREAT | O_TRUNC, 0666).write(text);
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(ErrorKind::unfit, fmt::format("cannot write {}: {}", path, error.code().message()),
                {"give --html a file in a folder that this user can write to"});
  }
}

int exit_code(const Verification& found) {
  const std::optional<Verdict::Outcome> outcome = overall(found);
  if (!outcome) return static_cast<int>(found.failures.front().kind());
  if (outcome == Verdict::Outcome::different) return 1;
  return outcome == Verdict::Outcome::postponed ? static_cast<int>(ErrorKind::transient) : 0;
}

Verification compare(const Config& config, const Arguments& arguments, const VerifyOptions& options) {
  ProgressDisplay display(arguments.logs_json, arguments.json);
  const StopSignals signals("stopping");
  Engine engine(config);
  engine.on_progress(std::bind_front(&ProgressDisplay::show, &display));
  return engine.verify(options, arguments.selection, signals.token());
}

}  // namespace

int verify(const Config& config, const Arguments& arguments) {
  write_report(arguments.html, "");
  Samples samples;
  JsonReport json;
  VerifyOptions options = arguments.verify;
  options.patience = arguments.run.timeout.value_or(options.patience);
  options.on_difference = [&](const Difference& difference) {
    samples.add(difference);
    if (arguments.json) json.add(difference);
  };
  const Verification found = compare(config, arguments, options);
  if (arguments.json) {
    json.finish(found);
  } else {
    print_summary(found, samples);
  }
  for (const Error& error : found.failures) log::write(Severity::error, error.describe());
  write_report(arguments.html, html_report(found, samples));
  return exit_code(found);
}

}  // namespace tailrace::cli
