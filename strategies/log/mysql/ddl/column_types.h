#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "strategies/log/mysql/ddl/context.h"

// Columns as a server's catalog describes them.
namespace tailrace::mysql::ddl {

// `collation` is the table's default. Throws CannotFollow.
[[nodiscard]] Column resolve(const ColumnSpec& spec, std::string_view collation, const Context& context);

// After CONVERT TO CHARACTER SET, which widens a TEXT so that it holds as many characters as before.
[[nodiscard]] Column converted(Column column, const std::string& collation);

// "enum('a','b')"
[[nodiscard]] std::string type_with_labels(std::string_view word, const std::vector<std::string>& labels);

// The most bytes of a value, in a column of text or bytes; 0 in any other.
[[nodiscard]] std::uint64_t capacity(const Column& column);
[[nodiscard]] bool is_large_object(const Column& column);

}  // namespace tailrace::mysql::ddl
