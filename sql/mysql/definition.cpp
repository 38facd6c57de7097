#include "sql/mysql/definition.h"

#include <algorithm>

#include "core/text.h"
#include "sql/mysql/column_type.h"

namespace tailrace::mysql {
namespace {

Column hidden_column(std::string name, std::string type) {
  const Kind kind = ColumnType::parse(type).kind();
  return {.name = std::move(name), .type = std::move(type), .kind = kind, .hidden = true};
}

}  // namespace

const ColumnDefinition* Definition::find(std::string_view column) const {
  const auto found = std::ranges::find_if(
      columns, [&](const ColumnDefinition& other) { return equal_ignoring_case(other.column.name, column); });
  return found == columns.end() ? nullptr : &*found;
}

bool Definition::is_transactional() const { return engine == "innodb" || engine == "rocksdb" || engine == "tokudb"; }

bool Definition::identifies_rows(const IndexDefinition& index) const {
  return index.unique && std::ranges::all_of(index.parts, [&](const IndexDefinition::Part& part) {
           const ColumnDefinition* const found = find(part.column);
           return found != nullptr && !found->column.nullable;
         });
}

Table Definition::shape() const {
  Table table{.name = name, .transactional = is_transactional()};
  table.columns.reserve(columns.size());
  for (const ColumnDefinition& column : columns) {
    if (column.ends_period) table.row_end = table.columns.size();
    table.columns.push_back(column.column);
  }
  if (versioned && !table.row_end) {
    table.columns.push_back(hidden_column("row_start", "timestamp(6)"));
    table.row_end = table.columns.size();
    table.columns.push_back(hidden_column("row_end", "timestamp(6)"));
  }
  for (const IndexDefinition& index : indexes) {
    if (index.hashed) table.columns.push_back(hidden_column("hash of a unique index", "bigint"));
  }
  auto key = std::ranges::find(indexes, IndexDefinition::primary, &IndexDefinition::name);
  if (key == indexes.end())
    key = std::ranges::find_if(indexes, [&](const IndexDefinition& index) { return identifies_rows(index); });
  if (key == indexes.end() || !identifies_rows(*key)) return table;
  for (const IndexDefinition::Part& part : key->parts) {
    const auto number = static_cast<std::size_t>(find(part.column) - columns.data());
    // Among current rows the end of the period is a constant.
    if (number != table.row_end) table.key.push_back({.column = number, .descending = part.descending});
  }
  if (!key->hashed) table.key_index = key->name;
  return table;
}

}  // namespace tailrace::mysql
