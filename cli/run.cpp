#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "cli/commands.h"
#include "cli/progress_display.h"
#include "core/log.h"
#include "core/thread.h"

namespace tailrace::cli {
namespace {

// The first SIGTERM or SIGINT asks for a stop, and the second ends the process.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = start_thread("tailrace-signal", [this] { watch(); });
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    done_ = true;
    pthread_kill(thread_.native_handle(), SIGINT);
  }

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }

 private:
  void watch() {
    for (int signal = 0; sigwait(&signals_, &signal) == 0 && !done_;) {
      if (!stop_.request_stop()) std::_Exit(128 + signal);
      log::info("stopping once what has been read is delivered; a second signal aborts");
    }
  }

  sigset_t signals_{};
  std::stop_source stop_;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace

int run(const Config& config, const Arguments& arguments) {
  // A bar would be torn apart by events on the same terminal.
  ProgressDisplay display(isatty(STDERR_FILENO) == 1 && (isatty(STDOUT_FILENO) == 0 || !config.writes_to_stdout()));
  const StopSignals signals;
  Engine engine(config);
  engine.on_progress([&](std::string_view pipeline, std::string_view sink, const Progress& progress) {
    display.show(fmt::format("{}/{}", pipeline, sink), progress);
  });
  engine.run(signals.token(), arguments.run);
  return 0;
}

}  // namespace tailrace::cli
