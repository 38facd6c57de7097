#include "tests/support/callback.h"

#include <stdexcept>

#include "tailrace/engine.h"

namespace tailrace::test {

void run_callback(const Trial& trial, std::string& lines, const std::function<bool()>& is_enough) {
  Engine engine(Config::from_file(trial.config()));
  std::stop_source stop;
  engine.on("p", "cache", [&](const Changes& changes) {
    // Throwing after a stop leaves the position before these events.
    if (stop.stop_requested()) throw std::runtime_error("stopped");
    for (const Change& change : changes) lines += change.json() + "\n";
    if (is_enough && is_enough()) stop.request_stop();
  });
  engine.run(stop.get_token(), {.once = true, .install = true});
}

}  // namespace tailrace::test
