#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/changes.h"

namespace tailrace {

// What `tailrace binlog` takes, as docs/binlog-files.md describes it.
struct BinlogFiles {
  std::vector<std::filesystem::path> files;  // The oldest first.
  std::vector<std::string> tables;           // Globs; a bare name is in any database. If empty, all.
  std::optional<std::string> start;
  std::optional<std::string> stop;
  std::optional<std::string> schema;           // A file of SQL, or a server's URL.
  std::optional<bool> lower_case_table_names;  // Needed only if names come that differ in case alone.
};

// Gives the changes in MySQL's or MariaDB's binlog files to `callback`, on this thread, or without one writes them to
// standard output. Throws Error; if that is for a damaged file, all that comes before the damage has been delivered.
void read_binlog_files(const BinlogFiles& request, const std::function<void(const Changes&)>& callback = nullptr);

}  // namespace tailrace
