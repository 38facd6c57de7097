#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/table.h"
#include "core/table_filter.h"
#include "tailrace/report.h"

namespace tailrace {

// One `[pipeline.table."pattern"]` section. Column names are globs, compared without case.
struct ColumnRule {
  TablePattern tables;
  bool include = false;  // The listed columns are the only ones kept; otherwise they are the ones removed.
  std::vector<std::string> columns;
};

// Which columns leave the source. Rules fail closed: a column stays only if every rule for its table lets it.
class ColumnRules {
 public:
  void add(ColumnRule rule) { rules_.push_back(std::move(rule)); }

  [[nodiscard]] bool keeps(const TableName& table, const Column& column) const;

  // Throws ErrorKind::unfit if the rules remove a key column, or every column.
  [[nodiscard]] ProjectionPtr project(const Table& table) const;

  // project() accepts the table.
  [[nodiscard]] bool fits(const Table& table) const;

  // The columns that the rules remove. Throws ErrorKind::unfit if one that they removed `earlier`, and still name, is
  // gone with no other in its place: it may have been renamed, and would now leave under its new name.
  [[nodiscard]] std::vector<std::string> withheld(const Table& table, std::span<const std::string> earlier) const;

  // Rules that match nothing among `tables`, which is how a typing error would let a column out, and rules that
  // project() refuses.
  [[nodiscard]] std::vector<Finding> check(std::span<const Table> tables) const;

 private:
  std::vector<ColumnRule> rules_;
};

}  // namespace tailrace
