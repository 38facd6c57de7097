#include "core/log.h"

#include <cstdio>
#include <mutex>

#include "core/text.h"
#include "core/units.h"

namespace tailrace {
namespace {

struct Output {
  std::mutex mutex;
  LogHandler handler;
};

Output& output() {
  static Output instance;
  return instance;
}

}  // namespace

void set_log_handler(LogHandler handler) {
  const std::scoped_lock lock(output().mutex);
  output().handler = std::move(handler);
}

std::string log::line(Severity severity, std::string_view message) {
  const char* label = "";
  if (severity == Severity::warning) label = "warning: ";
  if (severity == Severity::error) label = "error: ";
  return fmt::format("{} {}{}\n", format_time(now_ms()), label, printable(message));
}

void log::write(Severity severity, std::string_view message) {
  const std::scoped_lock lock(output().mutex);
  if (output().handler) {
    output().handler(severity, message);
  } else {
    std::fputs(line(severity, message).c_str(), stderr);
  }
}

}  // namespace tailrace
