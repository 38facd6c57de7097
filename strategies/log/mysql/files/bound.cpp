#include "strategies/log/mysql/files/bound.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "tailrace/error.h"

namespace tailrace::mysql {

Bound::Bound(std::string_view where, std::string_view flag, std::span<const std::filesystem::path> files,
             std::size_t usual_file)
    : time_ms_(parse_time(where)), gtids_(where.empty() ? std::nullopt : GtidSet::parse(where)) {
  if (time_ms_ || gtids_) return;
  const std::size_t colon = where.rfind(':');
  const std::optional<std::uint64_t> offset = parse_number<std::uint64_t>(where.substr(colon + 1));
  const std::filesystem::path name = std::filesystem::path(where.substr(0, colon)).filename();
  const auto file = std::ranges::find_if(files, [&](const auto& path) { return path.filename() == name; });
  if (!offset || (colon != std::string_view::npos && file == files.end())) {
    throw Error(ErrorKind::unfit, fmt::format(R"({} "{}" is not a point in these files)", flag, where),
                {"give an offset, FILE:OFFSET with one of the files, a GTID set, or a time with its zone, such as "
                 "2026-01-02T10:00:00Z"});
  }
  const auto index = static_cast<std::size_t>(file - files.begin());
  offset_ = {.file = colon == std::string_view::npos ? usual_file : index, .offset = *offset};
}

bool Bound::is_reached(const LogReader& reader, std::size_t file) const {
  const GtidEvent& transaction = reader.transaction();
  if (time_ms_) return transaction.commit_ms >= *time_ms_;
  if (!gtids_) return LogOffset{.file = file, .offset = reader.mark().offset} >= offset_;
  if (!transaction.gtid)
    throw Error(ErrorKind::unfit, "the files have transactions without a GTID", {"give an offset or a time"});
  GtidSet own;
  own.add(*transaction.gtid);
  return !gtids_->contains(own);
}

}  // namespace tailrace::mysql
