#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/table.h"
#include "sql/mysql/charset.h"
#include "sql/mysql/column_type.h"
#include "tailrace/value.h"

namespace tailrace::mysql {

// Reads a table's rows exactly, spelled as every other path spells them: it writes the queries, and turns their
// fields into values. It selects no column that events do not show.
class TableScan {
 public:
  // Throws ErrorKind::unfit for a column of a type that it does not know.
  TableScan(ProjectionPtr shown, Charsets& charsets);

  // The table can be read in chunks. Otherwise it has to be read in one piece.
  [[nodiscard]] static bool is_pageable(const Table& table) { return !table.key_index.empty(); }

  // A statement for the reading session, once.
  [[nodiscard]] static std::string_view session_settings();

  [[nodiscard]] std::string select_all() const { return select_; }
  // Up to `limit` rows in key order, after the one that resume_key() gave `after` for, or from the start.
  [[nodiscard]] std::string select_chunk(std::string_view after, std::size_t limit) const;
  // The same among the rows that meet `condition`, through `index` if one is named.
  [[nodiscard]] std::string select_chunk(std::string_view after, std::size_t limit, std::string_view condition,
                                         std::string_view index) const;

  // The rows with these keys, as packed_key() gives them.
  [[nodiscard]] std::string select_keys(std::span<const std::string> keys) const;

  // One value for each shown column.
  [[nodiscard]] const Value* decode(std::span<const std::string_view> row, Arena& arena) const;

  // The fields of a row that resume_key() needs.
  void copy_key_fields(std::span<const std::string_view> row, std::vector<std::string>& fields) const;
  // The key as SQL literals, which compare exactly as the stored values do.
  [[nodiscard]] std::string resume_key(std::span<const std::string> fields) const;

 private:
  struct Field {
    ColumnType type;
    Charset* charset = nullptr;
  };

  [[nodiscard]] std::string compare(const KeyPart& part, bool equal, std::string_view literal) const;

  ProjectionPtr shown_;
  std::vector<Field> fields_;
  std::vector<std::size_t> key_fields_;  // For each key part, its place in a selected row.
  std::string select_;
};

// A field as SELECT gives it, which is not NULL, as a value that lies in `arena`.
[[nodiscard]] Value to_value(std::string_view field, const ColumnType& type, Charset& charset, Arena& arena);
// The way back: a literal that the server finds equal to the value in that column.
[[nodiscard]] std::string literal_of(const Value& value, const Column& column);

// Throws ErrorKind::unfit if the column's type is not one that tailrace can spell.
[[nodiscard]] ColumnType known_type(const TableName& table, const Column& column);

}  // namespace tailrace::mysql
