#include <functional>

#include "cli/commands.h"
#include "cli/hangups.h"
#include "cli/progress_display.h"
#include "cli/stop_signals.h"
#include "core/log.h"

namespace tailrace::cli {

int run(const Config& config, const Arguments& arguments) {
  ProgressDisplay display(arguments.logs_json, config.writes_to_stdout());
  const StopSignals signals("stopping once what has been read is delivered");
  Engine engine(config);
  engine.on_progress(std::bind_front(&ProgressDisplay::show, &display));
  std::optional<Hangups> hangups;
  if (!arguments.file.empty() && !arguments.run.once && !arguments.run.until) {
    hangups.emplace([&] {
      try {
        engine.reload([&] { return Config::from_file(arguments.file); });
      } catch (const Error& error) {
        log::write(Severity::error, error.describe());
      }
    });
  }
  engine.run(signals.token(), arguments.run);
  return 0;
}

}  // namespace tailrace::cli
