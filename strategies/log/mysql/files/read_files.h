#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/batch.h"
#include "core/change_source.h"
#include "sql/mysql/endpoint.h"

namespace tailrace::mysql {

struct FileRequest {
  std::vector<std::filesystem::path> files;
  std::optional<std::string> start;
  std::optional<std::string> stop;
  std::optional<bool> folds_names;
  // A script with the tables as they were at the start of the first file, or a server that has them as they are now.
  std::variant<std::monostate, std::filesystem::path, Endpoint> schema;
};

// Gives `deliver` the committed changes in binlog files, on this thread.
//
// Invariant: however it ends, every transaction that is complete before that point has been delivered.
void read_files(const Capture& capture, const FileRequest& request,
                const std::function<void(std::span<const Record>)>& deliver);

}  // namespace tailrace::mysql
