#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tailrace {

// What `tailrace init` is told. Only a person can give the answers that are not about the database.
struct Questions {
  std::string url;
  std::vector<std::string> tables;  // If empty, all in the URL's database.
  bool needs_deletes = true;        // Deleted rows must be seen.
  bool bears_triggers = true;       // The application's writes can take the cost of a trigger.
  bool may_read_log = true;
  std::optional<std::string> column;  // The update stamp, where a table has one of this name.
  std::optional<std::string> zone;    // Of stamps that have none.
};

struct TableAdvice {
  std::string table;
  std::string strategy;              // Empty if none fits.
  std::vector<std::string> reasons;  // The answer to each question, and what follows.
};

struct Advice {
  std::vector<TableAdvice> tables;
  std::string config;  // In TOML, with the reasons as comments.
};

// Inspects a database, and says which strategy fits each table. Changes nothing.
[[nodiscard]] Advice advise(const Questions& questions);

}  // namespace tailrace
