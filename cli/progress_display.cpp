#include "cli/progress_display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>

#include "core/log.h"
#include "core/text.h"

namespace tailrace::cli {
namespace {

constexpr std::size_t bar_width = 24;
constexpr std::size_t most_bars = 8;
constexpr auto forgotten_after = std::chrono::seconds(30);

std::string describe(const std::string& sink, const Progress& progress) {
  if (progress.task == Progress::Task::catch_up) {
    if (progress.finished) return fmt::format("{}: caught up with {} of log", sink, format_size(progress.total));
    return fmt::format("{}: catching up, {} of {}", sink, format_size(progress.done), format_size(progress.total));
  }
  if (progress.task == Progress::Task::verify)
    return fmt::format("{}: comparing {}, {} of about {} rows", sink, progress.table, progress.done, progress.total);
  if (progress.finished)
    return fmt::format("{}: snapshot of {} is complete, {}", sink, progress.table, counted(progress.done, "row"));
  return fmt::format("{}: snapshot of {}, {} of about {} rows", sink, progress.table, progress.done, progress.total);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

ProgressDisplay::ProgressDisplay(bool logs_json, bool prints)
    : logs_json_(logs_json),
      bars_(!logs_json && isatty(STDERR_FILENO) == 1 && (isatty(STDOUT_FILENO) == 0 || !prints)) {
  if (!bars_) return;
  set_log_handler([this](Severity severity, std::string_view message) {
    const std::scoped_lock lock(mutex_);
    redraw(log::line(severity, message));
  });
}

ProgressDisplay::~ProgressDisplay() {
  if (!bars_) return;
  set_log_handler({});
  tasks_.clear();
  redraw({});
}

void ProgressDisplay::show(std::string_view pipeline, std::string_view name, const Progress& progress) {
  // The JSON log takes its fields from the long form.
  const std::string sink =
      logs_json_ ? fmt::format(R"(pipeline "{}", sink "{}")", pipeline, name) : fmt::format("{}/{}", pipeline, name);
  const std::scoped_lock lock(mutex_);
  const Deadline now = Clock::now();
  const Key key = {sink, progress.task, progress.task == Progress::Task::snapshot ? progress.table : ""};
  // A table that is dropped during its snapshot never finishes.
  std::erase_if(tasks_, [&](const auto& other) {
    return std::get<0>(other.first) == sink && now > other.second.shown + forgotten_after;
  });
  const auto [entry, is_new] = tasks_.try_emplace(key);
  Task& task = entry->second;
  task.shown = now;
  task.text = describe(sink, progress);
  task.fraction = static_cast<double>(progress.done) /
                  static_cast<double>(std::max({progress.total, progress.done, std::uint64_t{1}}));
  std::string line;
  // A verification ends with a report of its own.
  if (progress.finished ? progress.task != Progress::Task::verify : !bars_ && now >= task.next_line) {
    if (bars_) line = log::line(Severity::info, task.text);
    if (!bars_) log::write(Severity::info, task.text);
    task.next_line = now + std::chrono::seconds(5);
  }
  if (progress.finished) tasks_.erase(key);
  if (!line.empty() || (bars_ && (is_new || progress.finished || now >= next_redraw_))) redraw(line);
}

void ProgressDisplay::redraw(const std::string& lines) {
  // Up over the bars, and clear from there down.
  std::string out = (drawn_ > 0 ? fmt::format("\x1b[{}A\r\x1b[J", drawn_) : "") + lines;
  drawn_ = 0;
  for (const auto& [key, task] : tasks_) {
    if (!bars_ || drawn_ == most_bars) break;
    const auto filled = static_cast<std::size_t>(task.fraction * bar_width);
    const std::string bar = fmt::format("[{:<{}}] {:3.0f}% {}", std::string(filled, '#'), bar_width,
                                        task.fraction * 100, printable(task.text, false));
    out += to_valid_utf8(bar.substr(0, terminal_width() - 1)) + "\n";  // A line that wraps could not be cleared.
    ++drawn_;
  }
  std::ignore = std::fputs(out.c_str(), stderr);
  next_redraw_ = Clock::now() + Duration(100);
}

}  // namespace tailrace::cli
