#pragma once

#include <string>

#include "tests/support/portable.h"

namespace tailrace::test::database {

// A new database, and a trial's sink "copy" that writes to it.
class Replica {
 public:
  // `keys` are the sink's further lines.
  Replica(Trial& trial, Host& host, const std::string& keys = "");

  void configure(const std::string& keys) const;

  [[nodiscard]] const std::string& db() const { return db_; }
  [[nodiscard]] std::string url() const { return host_.owner_url(db_); }
  void sql(const std::string& script) const { host_.script(db_, script); }
  [[nodiscard]] std::string value(const std::string& query) const { return host_.session(db_)->value(query); }
  // "1,a;2,b", with NULL as nothing.
  [[nodiscard]] std::string rows(const std::string& query) const;
  // In alphabetical order, without tailrace's own. "a b"
  [[nodiscard]] std::string columns(const std::string& table) const;
  [[nodiscard]] std::string tables(bool own = false) const;

  // For a source of the same kind.
  void require_equal() const;

 private:
  Trial& trial_;
  Host& host_;
  std::string db_;
};

}  // namespace tailrace::test::database
