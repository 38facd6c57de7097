#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/backoff.h"
#include "tailrace/error.h"

namespace tailrace::sql {

// An error that a database has reported.
class Failure : public Error, public Overtakable {
 public:
  enum class Reason : std::uint8_t { other, denied, changed_table, locked, bad_value };

  Failure(Reason reason, Error error) : Error(std::move(error)), reason_(reason) {}

  [[nodiscard]] bool is_denial() const { return reason_ == Reason::denied; }
  // The table, its database or one of its columns is not there, or has just been redefined.
  [[nodiscard]] bool is_about_a_changed_table() const override { return reason_ == Reason::changed_table; }
  // Another transaction was in the way.
  [[nodiscard]] bool is_about_a_lock() const { return reason_ == Reason::locked; }
  // A value in the statement is none of its type, or cannot be compared with its column.
  [[nodiscard]] bool is_about_a_value() const { return reason_ == Reason::bad_value; }

 private:
  Reason reason_;
};

// What a statement was to make exists already, or what it was to drop does not. A server finishes the last statement of
// a connection that was lost, so a new look at the catalog may show that.
[[nodiscard]] bool is_done_already(const Error& error);

// A whole result, for catalog and control statements. NULL reads as the empty string.
struct Result {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
  std::uint64_t affected = 0;  // By a statement that returns no rows.

  // Of the first row; empty if there is no such row or column.
  [[nodiscard]] std::string field(std::string_view column) const;
};

// One connection to any database, used by one thread. Failures throw Failure.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  virtual Result query(std::string_view sql) = 0;
  // Users' text as a literal.
  [[nodiscard]] virtual std::string literal(std::string_view text) const = 0;

  // The first field of the first row, or the empty string.
  [[nodiscard]] std::string value(std::string_view sql);
  // As query(), but empty where the account may not ask or the server does not know what is asked for.
  [[nodiscard]] std::optional<Result> try_query(std::string_view sql);
};

// For a field that a query of our own has made a number. NULL is 0.
[[nodiscard]] std::int64_t number_of(std::string_view field);

// As standard SQL quotes a name.
[[nodiscard]] std::string quote_name(std::string_view name);

}  // namespace tailrace::sql
