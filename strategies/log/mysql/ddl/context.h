#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "strategies/log/mysql/ddl/changes.h"
#include "strategies/log/mysql/lexer.h"

namespace tailrace::mysql::ddl {

// What differs between servers in how a statement becomes a table.
struct Flavor {
  bool is_mariadb = false;
  unsigned version = 0;  // 80402 for 8.4.2.
  std::string default_engine = "innodb";
  std::map<std::string, std::string, std::less<>> default_collations;  // By character set.

  [[nodiscard]] bool is_mysql_from(unsigned first) const { return !is_mariadb && version >= first; }
  // The server's own name for a character set or a collation, since utf8 has been renamed.
  [[nodiscard]] std::string spelled(std::string_view name) const;
};

// The session that ran a statement.
struct Context {
  // Moves "2026-01-02 03:04:05" between the session's zone and UTC. Empty if it cannot.
  using Shift = std::function<std::optional<std::string>(std::string_view time, bool to_utc)>;

  const Flavor& flavor;
  Syntax syntax;
  bool explicit_timestamps = true;  // explicit_defaults_for_timestamp
  bool sends_all_unicode = true;    // Its character set has emoji.
  std::string server_collation;
  std::string utf8mb4_collation;  // If the session has its own default.
  std::int64_t now_us = 0;
  Shift shift;

  // The collation that `given` stands for where `inherited` is the default. Empty if that is not known.
  [[nodiscard]] std::string collation(const Encoding& given, std::string_view inherited) const;
};

}  // namespace tailrace::mysql::ddl
