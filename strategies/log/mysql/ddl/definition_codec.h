#pragma once

#include <string>
#include <string_view>

#include "sql/mysql/definition.h"

// The stored form of a definition, without its name: JSON, which leaves out what is false or empty.
namespace tailrace::mysql::ddl {

[[nodiscard]] std::string encode(const Definition& table);
// Throws ErrorKind::data_loss for malformed text.
[[nodiscard]] Definition decode(const TableName& name, std::string_view text);

}  // namespace tailrace::mysql::ddl
