#pragma once

#include <optional>

#include "core/arena.h"
#include "strategies/log/mysql/ddl/context.h"
#include "tailrace/value.h"

namespace tailrace::mysql::ddl {

// The value that existing rows take when `spec` adds `column`. Empty unless it is the same in all of them and certain:
// a default that the server would have to round or to reinterpret is not guessed at.
[[nodiscard]] std::optional<Fill> fill_of(const ColumnSpec& spec, const Column& column, const Context& context);

// As events spell it.
[[nodiscard]] Value value_of(const Fill& fill, const Column& column, Arena& arena);

}  // namespace tailrace::mysql::ddl
