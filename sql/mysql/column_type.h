#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"

namespace tailrace::mysql {

// What a column's declared type says about its values.
struct ColumnType {
  enum class Base : std::uint8_t {
    unknown,
    integer,
    year,
    bit,
    decimal,
    float32,
    float64,
    date,
    time,
    datetime,
    timestamp,
    fixed_text,
    text,
    fixed_binary,
    binary,
    geometry,
    enumeration,
    set,
    json,
    vector,
    uuid,
    inet4,
    inet6,
  };

  Base base = Base::unknown;
  bool is_unsigned = false;
  unsigned length = 0;  // The first number in brackets; for an integer, its size in bytes.
  unsigned scale = 0;   // The second.
  // Of an ENUM or SET, as the catalog shows them.
  std::vector<std::string> labels;

  // From information_schema's COLUMN_TYPE.
  [[nodiscard]] static ColumnType parse(std::string_view text);

  [[nodiscard]] Kind kind() const;
};

// With `?` for every character outside the Basic Multilingual Plane.
[[nodiscard]] std::string as_catalog_shows(std::string_view label);

}  // namespace tailrace::mysql
