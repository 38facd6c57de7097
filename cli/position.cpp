#include <fmt/core.h>

#include "cli/commands.h"
#include "core/text.h"

namespace tailrace::cli {

int position(const Config& config, const Arguments& arguments) {
  const Engine engine(config);
  if ((arguments.action == "set") == arguments.where.empty()) {
    throw Error(
        ErrorKind::unfit,
        arguments.where.empty() ? "`position set` needs to know where" : "only `position set` takes a position",
        {"tailrace position CONFIG set WHERE, with now, earliest, FILE:OFFSET, a GTID set, or a time with its zone"});
  }
  if (arguments.action == "set") engine.set_position(arguments.where, arguments.selection);
  if (arguments.action == "reset") engine.reset_position(arguments.selection);
  const bool drop = arguments.action == "drop";
  std::vector<SinkStatus> sinks = engine.positions(drop ? Selection() : arguments.selection);
  std::erase_if(sinks, [&](const SinkStatus& sink) { return !arguments.selection.takes(sink.pipeline, sink.sink); });
  if (drop) engine.drop_position(arguments.selection);
  if (arguments.json) {
    print_json(sinks);
    return 0;
  }
  for (const SinkStatus& sink : sinks) {
    std::string state = sink.position.empty() ? "none; the next run starts it anew" : sink.position;
    if (drop) state = sink.configured ? "dropped; it starts anew unless it leaves the config" : "dropped";
    fmt::print("{}\n", printable(fmt::format(R"(pipeline "{}", sink "{}": {})", sink.pipeline, sink.sink, state)));
    if (arguments.action != "reset") continue;
    for (const std::string& warning : sink.warnings) fmt::print("  warning: {}\n", printable(warning));
  }
  return 0;
}

}  // namespace tailrace::cli
