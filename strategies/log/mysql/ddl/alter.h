#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "strategies/log/mysql/ddl/context.h"

namespace tailrace::mysql::ddl {

// Where a column's values come from.
struct Lineage {
  std::optional<std::string> source;  // The column that it was, if it has not been added.
  std::optional<Fill> fill;
  bool is_rewritten = false;  // Its values are neither the source's nor the fill.
};

struct Outcome {
  Definition table;
  std::vector<Lineage> columns;
  std::string moves_rows;  // Why the table may have other rows than before, if it may.
};

// These throw CannotFollow. `database_collation` may be empty, for one that is not known.
[[nodiscard]] Definition create_table(const TableName& name, const Changes& changes,
                                      std::string_view database_collation, const Context& context);
// `ignores` is for ALTER IGNORE.
[[nodiscard]] Outcome alter_table(const Definition& before, const Changes& changes, bool ignores,
                                  std::string_view database_collation, const Context& context);

// gh-ost and pt-online-schema-change alter an empty copy of a table, fill it, and have it take the table's name.
[[nodiscard]] bool is_copy_name(std::string_view table);
[[nodiscard]] bool is_copy_of(const TableName& copy, const TableName& original);
// What that amounts to for the original.
[[nodiscard]] Outcome swap_in(const Definition& copy, const Definition& original);

}  // namespace tailrace::mysql::ddl
