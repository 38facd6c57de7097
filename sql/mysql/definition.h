#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"

namespace tailrace::mysql {

// The value that a row takes in a column for which it was given none.
struct Fill {
  bool is_null = false;
  std::string field;  // As a SELECT in UTC and utf8mb4 gives it.

  friend bool operator==(const Fill&, const Fill&) = default;
};

struct ColumnDefinition {
  Column column;
  bool generated = false;
  bool auto_increment = false;
  bool ends_period = false;  // It is a declared ROW END.

  // Kept only in the copy that an online schema change fills, to tell how it differs from the original.
  std::string first_name;  // If it has been renamed.
  bool is_added = false;
  std::optional<Fill> fill;

  friend bool operator==(const ColumnDefinition&, const ColumnDefinition&) = default;
};

struct IndexDefinition {
  static constexpr std::string_view primary = "PRIMARY";

  struct Part {
    std::string column;   // Empty for an expression.
    unsigned prefix = 0;  // In characters. 0 for the whole value.
    bool descending = false;

    friend bool operator==(const Part&, const Part&) = default;
  };

  std::string name;
  std::vector<Part> parts;
  bool unique = false;
  bool hashed = false;        // MariaDB keeps a unique index over long values as a hidden column with their hash.
  bool implied = false;       // The server made it for a foreign key, and drops it when another one serves.
  bool name_derived = false;  // Its statement gave no name.

  friend bool operator==(const IndexDefinition&, const IndexDefinition&) = default;
};

// As much of a table as it takes to tell its shape after any DDL.
struct Definition {
  TableName name;
  std::vector<ColumnDefinition> columns;
  std::vector<IndexDefinition> indexes;  // The unique ones in the server's order.
  std::string engine;                    // In lower case.
  std::string collation;                 // The default for new columns.
  bool versioned = false;
  // It is named as the copy of an online schema change, its whole life is known, and nothing in that keeps it from
  // getting all the original's rows.
  bool is_faithful_copy = false;

  // Without regard to case.
  [[nodiscard]] const ColumnDefinition* find(std::string_view column) const;
  [[nodiscard]] bool is_transactional() const;
  // It is unique, and over columns that cannot be NULL.
  [[nodiscard]] bool identifies_rows(const IndexDefinition& index) const;

  [[nodiscard]] Table shape() const;

  friend bool operator==(const Definition&, const Definition&) = default;
};

}  // namespace tailrace::mysql
