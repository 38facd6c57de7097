#pragma once

#include <string>
#include <vector>

#include "sql/shadow.h"

namespace tailrace::sqlite {

inline constexpr std::string_view trigger_letters = "abiud";
// The op of the row that holds an update's old image. The new one follows it.
inline constexpr char before_image = 'b';
// An expression for the milliseconds since 1970.
inline constexpr std::string_view clock_ms = "CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER)";

// The statements that make a plan's triggers. Both shadow tables have a slot c1, c2 and so on for each column.
[[nodiscard]] std::vector<std::string> create_triggers(const sql::TriggerPlan& plan, const std::string& prefix);

}  // namespace tailrace::sqlite
