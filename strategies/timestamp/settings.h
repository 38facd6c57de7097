#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/table_filter.h"
#include "core/units.h"

namespace tailrace::timestamp {

// Of an integer stamp.
enum class Unit : std::uint8_t { seconds, milliseconds, microseconds, nanoseconds };

// The keys of one `timestamp` section, each if it is set.
struct Options {
  std::optional<std::string> column;
  std::optional<std::string> soft_delete;  // The empty name switches it off.
  std::optional<bool> hard_deletes;
  std::optional<std::string> zone;
  std::optional<Unit> unit;
  std::optional<Duration> overlap;
  std::optional<Duration> sweep_interval;
};

struct Settings {
  Options all;
  std::vector<std::pair<TablePattern, Options>> tables;

  // A section for the table overrides the pipeline's, and one for its very name overrides one for a glob.
  [[nodiscard]] Options of(const TableName& table) const;

  // They are stored, because a config that is edited for a handover no longer has them.
  [[nodiscard]] std::string packed() const;
  [[nodiscard]] static Settings unpack(std::string_view bytes);
};

// Throws ErrorKind::unfit unless it is a zone's name or an offset.
void require_zone(const std::string& name);

}  // namespace tailrace::timestamp
