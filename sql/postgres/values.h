#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/arena.h"
#include "core/table.h"
#include "tailrace/value.h"

// Between the text that the server prints under `spelling_settings` and values.
namespace tailrace::postgres {

// `type` is a base type's name in pg_catalog, such as "int4".
[[nodiscard]] Kind kind_of(std::string_view type);

// Empty if the text is not of the column's type. The value lies in `arena`.
[[nodiscard]] std::optional<Value> to_value(std::string_view text, const Column& column, Arena& arena);

// A value for each column, from a row's text such as `(1,,"a b")`. A lone backslash, which the server never prints,
// stands for an absent value. Null if it is not a row of those columns.
[[nodiscard]] const Value* to_row(std::string_view text, const Table& table, Arena& arena);

// Without a type, so that it takes its column's.
[[nodiscard]] std::string literal_of(const Value& value);

}  // namespace tailrace::postgres
