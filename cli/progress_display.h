#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "core/units.h"
#include "tailrace/report.h"

namespace tailrace::cli {

// Shows progress on standard error: as a bar for each task below the log's lines, or else as a line now and then.
// While it has bars it is the process's log handler. Thread-safe.
class ProgressDisplay {
 public:
  // Has bars on a terminal, unless they would be torn apart by JSON or by a command that `prints` there too.
  ProgressDisplay(bool logs_json, bool prints);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(std::string_view pipeline, std::string_view name, const Progress& progress);

 private:
  using Key = std::tuple<std::string, Progress::Task, std::string>;  // A sink, its task, and a snapshot's table.

  struct Task {
    std::string text;
    double fraction = 0;
    Deadline shown;
    Deadline next_line;
  };

  // Puts `lines` where the bars were, and the bars below them.
  void redraw(const std::string& lines);

  const bool logs_json_;
  const bool bars_;
  std::mutex mutex_;
  std::map<Key, Task> tasks_;
  std::size_t drawn_ = 0;
  Deadline next_redraw_;
};

}  // namespace tailrace::cli
