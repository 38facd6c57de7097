#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"
#include "sql/mysql/endpoint.h"
#include "tailrace/error.h"

namespace tailrace::mysql {

// An error that the server or its client library has numbered.
class ServerError : public Error {
 public:
  ServerError(unsigned code, Error error) : Error(std::move(error)), code_(code) {}

  [[nodiscard]] unsigned code() const { return code_; }
  [[nodiscard]] bool is_denial() const;
  // The table, its database or one of its columns is not there, or has just been redefined.
  [[nodiscard]] bool is_about_a_changed_table() const;

 private:
  unsigned code_;
};

// A whole result, for catalog and control statements. NULL reads as the empty string.
struct Result {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;

  // Of the first row; empty if there is no such row or column.
  [[nodiscard]] std::string field(std::string_view column) const;
};

// Asks for the binary log from a file and offset, or from a MySQL GTID set in its binary form.
struct DumpRequest {
  std::uint32_t server_id = 0;
  std::string file;
  std::uint32_t offset = 4;
  std::optional<std::string> gtids;
};

// One connection, used by one thread. Failures throw ServerError.
//
// Its settings are fixed, so nothing in the server's configuration can change what a read returns: UTC,
// REPEATABLE READ, no limit on rows or time, and text in each column's own character set.
class Session {
 public:
  // A stop on `cancel` makes the call in progress, and every later one, fail.
  Session(const Endpoint& endpoint, std::stop_token cancel);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] bool is_mariadb() const;
  // 80402 for 8.4.2.
  [[nodiscard]] unsigned version() const;
  [[nodiscard]] bool is_encrypted() const;

  Result query(std::string_view sql);
  // The first field of the first row, or the empty string.
  [[nodiscard]] std::string value(std::string_view sql);

  // Starts a query whose rows are fetched one at a time. Read it to its end before the next statement, or let go of
  // the session.
  void stream(std::string_view sql);
  // Empty at the end. Fields last until the next call; one for NULL has a null data().
  [[nodiscard]] std::span<const std::string_view> next_row();

  // From here on the session only delivers events.
  void start_dump(const DumpRequest& request);
  // Blocks. The event lasts until the next call.
  [[nodiscard]] std::string_view next_event();

  // As a stop on `cancel` does. May be called from any thread.
  void interrupt() const;

 private:
  struct State;

  void connect(const Endpoint& endpoint);
  [[noreturn]] void fail() const;

  std::unique_ptr<State> state_;
};

// Users' text as an identifier or a literal, for a Session.
[[nodiscard]] std::string quote_name(std::string_view name);
[[nodiscard]] std::string quote_name(const TableName& name);
[[nodiscard]] std::string quote_text(std::string_view text);

}  // namespace tailrace::mysql
