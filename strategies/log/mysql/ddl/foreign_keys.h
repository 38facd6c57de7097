#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"
#include "strategies/log/mysql/lexer.h"

namespace tailrace::mysql::ddl {

struct ForeignKey {
  enum class Action : std::uint8_t { none, cascade, set };

  std::string name;                  // Empty if its statement gave none.
  std::vector<std::string> columns;  // In lower case, here and below. Empty if they were not listed.
  TableName parent;
  std::vector<std::string> parent_columns;
  Action on_delete = Action::none;
  Action on_update = Action::none;

  // As cascading_keys() reads it.
  [[nodiscard]] std::string clause() const;

  friend bool operator==(const ForeignKey&, const ForeignKey&) = default;
};

// The foreign keys anywhere in `sql` that change their own table's rows. `database` is that table's.
[[nodiscard]] std::vector<ForeignKey> cascading_keys(std::string_view sql, std::string_view database, Syntax syntax);

}  // namespace tailrace::mysql::ddl
