#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "core/position_store.h"

namespace tailrace {

// The folder around an embedded store: its database file, and the file whose locks are the pipelines' leases.
//
// Invariant: the database appears whole, by a rename, and the lock file only after it. So an empty or missing
// database next to a lock file is damage, and can never be mistaken for a first run.
class StateFolder {
 public:
  explicit StateFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path database() const { return path_ / "tailrace.db"; }

  // A store was made here, whatever has become of it since.
  [[nodiscard]] bool was_created() const;
  // Unless it was created before, has `initialize` fill a new database file and puts that in place.
  void create(const std::function<void(const std::filesystem::path&)>& initialize) const;

  // Null if another holds it.
  [[nodiscard]] std::unique_ptr<Lease> lease(const std::string& pipeline) const;
  [[nodiscard]] bool is_leased(const std::string& pipeline) const;

 private:
  [[nodiscard]] std::filesystem::path lock_file() const { return path_ / "tailrace.lock"; }

  std::filesystem::path path_;
};

}  // namespace tailrace
