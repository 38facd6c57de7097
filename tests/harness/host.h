#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "sql/session.h"

namespace tailrace::harness {

// Where a test gets throwaway databases: a server of any kind, or a folder of SQLite files.
class Host {
 public:
  // Of both accounts.
  static constexpr std::string_view password = "s3cr@t:pa/ss";
  static constexpr std::string_view password_in_url = "s3cr%40t%3Apa%2Fss";

  // Why one of this kind cannot be started here, and how to get it. Empty if it can.
  [[nodiscard]] static std::string why_missing(const std::string& kind);
  // The kinds are those of Server, and postgres, postgres18 and sqlite.
  [[nodiscard]] static std::unique_ptr<Host> start_kind(const std::string& kind);

  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  [[nodiscard]] const std::string& kind() const { return kind_; }
  [[nodiscard]] bool is_postgres() const { return kind_.starts_with("postgres"); }
  [[nodiscard]] bool is_sqlite() const { return kind_ == "sqlite"; }
  [[nodiscard]] bool is_mariadb() const { return kind_ == "mariadb"; }
  [[nodiscard]] bool is_mysql_family() const { return !is_postgres() && !is_sqlite(); }

  [[nodiscard]] virtual std::string create_database() = 0;
  // For an account that may read every table, and the log, and nothing else.
  [[nodiscard]] virtual std::string reader_url(std::string_view db) const = 0;
  // For one that may do anything in the database, and see open transactions.
  [[nodiscard]] virtual std::string owner_url(std::string_view db) const = 0;

  // As an administrator, in UTC.
  [[nodiscard]] virtual std::unique_ptr<sql::Session> session(std::string_view db) const = 0;
  // Through the command-line client, in one session.
  virtual void script(const std::string& db, const std::string& sql) const = 0;

 protected:
  explicit Host(std::string kind) : kind_(std::move(kind)) {}

  [[nodiscard]] std::string next_database() { return "app" + std::to_string(++databases_); }

 private:
  std::string kind_;
  int databases_ = 0;
};

}  // namespace tailrace::harness
