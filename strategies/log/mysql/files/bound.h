#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

#include "strategies/log/mysql/log_reader.h"

namespace tailrace::mysql {

// A point in some files, as a user names it: a time, FILE:OFFSET, a bare offset, or the GTID set that lies before it.
class Bound {
 public:
  // A bare offset is in the file at `usual_file`. Throws ErrorKind::unfit, naming `flag`.
  Bound(std::string_view where, std::string_view flag, std::span<const std::filesystem::path> files,
        std::size_t usual_file);

  // Times do not always rise along a log, so a transaction that has reached one says nothing of the next.
  [[nodiscard]] bool is_time() const { return time_ms_.has_value(); }

  // The reader's current transaction, which is in the file at `file`, starts at this point or after it.
  [[nodiscard]] bool is_reached(const LogReader& reader, std::size_t file) const;

 private:
  std::optional<std::int64_t> time_ms_;
  std::optional<GtidSet> gtids_;
  LogOffset offset_;  // Its file is an index.
};

}  // namespace tailrace::mysql
