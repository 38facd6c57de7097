#include "sql/address.h"

#include "sql/mysql/source.h"
#include "sql/postgres/source.h"
#include "sql/sqlite/source.h"

namespace tailrace::sql {

Address::Address(const DatabaseUrl& url, const std::filesystem::path& folder) {
  if (url.database == Database::sqlite) {
    place_ = (folder / url.name).lexically_normal();
  } else if (url.database == Database::postgres) {
    place_ = postgres::Endpoint::from(url, folder);
  } else if (url.user.empty()) {
    throw Error(ErrorKind::unfit, "the database URL names no user", {"write mysql://USER@HOST/DATABASE"});
  } else {
    place_ = mysql::Endpoint::from(url, folder);
  }
}

std::string Address::home() const {
  if (const mysql::Endpoint* const endpoint = mysql()) return endpoint->database;
  return database() == Database::postgres ? "public" : std::string(sqlite::database_name);
}

std::string Address::text() const {
  if (const mysql::Endpoint* const endpoint = mysql()) return endpoint->address() + "/" + endpoint->database;
  if (const auto* const endpoint = std::get_if<postgres::Endpoint>(&place_))
    return endpoint->address + "/" + endpoint->database;
  return std::get<std::filesystem::path>(place_).string();
}

std::unique_ptr<Session> Address::open_session(const std::stop_token& cancel) const {
  if (const mysql::Endpoint* const endpoint = mysql()) return std::make_unique<mysql::Session>(*endpoint, cancel);
  if (const auto* const endpoint = std::get_if<postgres::Endpoint>(&place_))
    return std::make_unique<postgres::Session>(*endpoint, cancel);
  return std::make_unique<sqlite::Session>(std::get<std::filesystem::path>(place_), cancel);
}

std::unique_ptr<Source> Address::open_source(const std::stop_token& cancel) const {
  if (const mysql::Endpoint* const endpoint = mysql()) return std::make_unique<mysql::Source>(*endpoint, cancel);
  if (const auto* const endpoint = std::get_if<postgres::Endpoint>(&place_))
    return std::make_unique<postgres::Source>(*endpoint, cancel);
  return std::make_unique<sqlite::Source>(std::get<std::filesystem::path>(place_), cancel);
}

}  // namespace tailrace::sql
