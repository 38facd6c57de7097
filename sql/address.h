#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <variant>

#include "sql/mysql/endpoint.h"
#include "sql/postgres/endpoint.h"
#include "sql/url.h"

namespace tailrace::sql {

class Session;
class Source;

// Where a database of any kind is. A new kind of database is added here.
class Address {
 public:
  Address() = default;
  // Paths are relative to `folder`. Throws ErrorKind::unfit.
  Address(const DatabaseUrl& url, const std::filesystem::path& folder);

  [[nodiscard]] Database database() const { return static_cast<Database>(place_.index()); }
  // Null for another kind of database.
  [[nodiscard]] const mysql::Endpoint* mysql() const { return std::get_if<mysql::Endpoint>(&place_); }
  [[nodiscard]] const postgres::Endpoint* postgres() const { return std::get_if<postgres::Endpoint>(&place_); }

  // Where a bare table name is: a database, a schema, or nowhere.
  [[nodiscard]] std::string home() const;
  // For messages. It has no password.
  [[nodiscard]] std::string text() const;

  // A stop on `cancel` makes the call in progress, and every later one, fail.
  [[nodiscard]] std::unique_ptr<Session> open_session(const std::stop_token& cancel) const;
  [[nodiscard]] std::unique_ptr<Source> open_source(const std::stop_token& cancel) const;

 private:
  std::variant<mysql::Endpoint, postgres::Endpoint, std::filesystem::path> place_;  // In the order of Database.
};

}  // namespace tailrace::sql
