#pragma once

#include <string>

#include "strategies/log/mysql/ddl/changes.h"
#include "strategies/log/mysql/lexer.h"

// The grammar of a column. Each function takes its part off the lexer, or throws CannotFollow.
namespace tailrace::mysql::ddl {

[[noreturn]] void unexpected(const Token& token);
void expect(Lexer& lexer, std::string_view keyword);

// The last part of a name that may have its table's before it.
[[nodiscard]] std::string take_name(Lexer& lexer);
// CHARSET or COLLATE with its value, if that comes next.
bool accept_encoding(Lexer& lexer, Encoding& encoding);
[[nodiscard]] Literal take_default(Lexer& lexer);
// From after REFERENCES.
void skip_reference(Lexer& lexer);

// From the name on. The indexes that it declares, and a table's versioning, go into `changes`.
[[nodiscard]] ColumnSpec take_column(Lexer& lexer, Changes& changes);

}  // namespace tailrace::mysql::ddl
