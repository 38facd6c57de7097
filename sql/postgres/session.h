#pragma once

#include <array>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/table.h"
#include "sql/postgres/endpoint.h"
#include "sql/session.h"

namespace tailrace::postgres {

using sql::Result;

// Settings under which values are printed the same for every reader and writer, as "name = value".
inline constexpr std::array<std::string_view, 6> spelling_settings = {
    "TimeZone = 'UTC'",       "DateStyle = 'ISO, YMD'", "IntervalStyle = 'postgres'",
    "extra_float_digits = 3", "bytea_output = 'hex'",   "lc_monetary = 'C'"};

// One connection. Its settings are fixed, so nothing in the server's configuration can change what a read returns.
class Session final : public sql::Session {
 public:
  // A stop on `cancel` makes the call in progress, and every later one, fail.
  Session(const Endpoint& endpoint, std::stop_token cancel);
  ~Session() override;

  // 150008 for 15.8.
  [[nodiscard]] int version() const;
  [[nodiscard]] bool is_encrypted() const;
  [[nodiscard]] bool in_transaction() const;
  // The zone that the session had before it was set to UTC.
  [[nodiscard]] const std::string& default_zone() const;

  // Several statements give the last one's result.
  Result query(std::string_view sql) override;
  [[nodiscard]] std::string literal(std::string_view text) const override;

  // Starts a query whose rows are fetched one at a time. Read it to its end before the next statement, or let go of
  // the session.
  void stream(std::string_view sql);
  // Empty at the end. Fields last until the next call; one for NULL has a null data().
  [[nodiscard]] std::span<const std::string_view> next_row();

  // Runs a replication command after which both sides send messages. Of the calls below only await_input() waits,
  // and it alone may be made while another thread makes one of the others.
  void start_copy(std::string_view command);
  // Empty if no whole message has come. It lasts until the next call.
  [[nodiscard]] std::string_view next_message();
  // False if nothing has come.
  [[nodiscard]] bool await_input(Duration longest) const;
  void send_message(std::string_view bytes);
  // Waits until the server has taken in all that was sent.
  void end_copy();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The server has reported the error with this SQLSTATE.
[[nodiscard]] bool has_code(const Error& error, std::string_view code);

// Users' text as an identifier or a literal, whatever standard_conforming_strings is.
using sql::quote_name;
[[nodiscard]] std::string quote_name(const TableName& name);
[[nodiscard]] std::string quote_text(std::string_view text);

}  // namespace tailrace::postgres
