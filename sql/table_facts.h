#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"

namespace tailrace::sql {

// What changes when a table's rows are replaced without a statement that triggers or stamps would show.
struct Storage {
  // What holds the rows or gives their values meaning: each has an id that is new once it has been emptied or replaced.
  // True for one that may hold rows.
  std::map<std::string, bool> parts;
  // New with every rewrite, harmless or not. Empty where `parts` says as much.
  std::string file;

  friend bool operator==(const Storage&, const Storage&) = default;
};

struct ColumnFacts {
  std::string id;            // Outlasts a rename. Empty where nothing does.
  std::string version;       // New whenever the column is altered. May be empty.
  bool starts_null = false;  // It has no default, so rows that exist when it is added get NULL.
  bool stamped = false;      // The database itself sets it on every update.

  friend bool operator==(const ColumnFacts&, const ColumnFacts&) = default;
};

struct Index {
  std::string name;
  std::vector<std::string> columns;  // All that it is ordered by, ascending.
};

// All that a polling strategy needs to know of a table, at one moment.
struct TableFacts {
  Table shape;
  std::vector<ColumnFacts> columns;  // One for each of the shape's.
  std::vector<Index> indexes;
  Storage storage;

  // The dialect's own notes on how to write the triggers. When they change, so do the triggers.
  std::vector<std::string> recipe;
  // Those of the notes without which triggers can miss what a statement does to other rows.
  std::vector<std::string> unique_rules;
  bool has_own_triggers = false;  // Of the application, which may change rows out of turn.
  std::string trigger_obstacle;   // Why triggers cannot serve the table, if they cannot.
};

// The body of a trigger assigns the database's own time to the column.
[[nodiscard]] bool sets_to_clock(std::string_view body, std::string_view column);

}  // namespace tailrace::sql
