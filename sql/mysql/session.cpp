#include "sql/mysql/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <initializer_list>
#include <mutex>

#include "core/file.h"
#include "core/text.h"
#include "sql/mysql/client.h"

namespace tailrace::mysql {
namespace {

constexpr unsigned tls_error = 2026;
constexpr unsigned server_lost = 2013;

bool among(unsigned code, std::initializer_list<unsigned> codes) {
  return std::ranges::find(codes, code) != codes.end();
}

bool is_transient(unsigned code, std::string_view message) {
  // A connection that breaks under TLS reports the same code as a certificate that does not verify.
  if (code == tls_error) return !contains(to_lower(message), "certificate") && !contains(message, " key");
  const bool unreachable = among(code, {2002, 2003, 2005, 2006, server_lost, 2055});
  const bool broken_link = code >= 1152 && code <= 1161;
  const bool overloaded = among(code, {1040, 1041, 1129, 1135, 1203, 1226});
  const bool interrupted = among(code, {1047, 1053, 1205, 1213, 1317, 1927, 3169, 4031});
  return unreachable || broken_link || overloaded || interrupted;
}

std::vector<std::string> remedies_for(unsigned code) {
  if (among(code, {1045, 1698}))
    return {"check the user and the password, and that the account admits this host",
            "an anonymous account for this host is tried before one for '%': drop it, or name the host in yours"};
  if (among(code, {2002, 2003, 2005})) return {"check the host and the port, and that the server is running"};
  if (code == server_lost) return {"if the server is only slow to answer, raise read_timeout in the URL"};
  if (code == tls_error) return {"check ssl-mode and ssl-ca in the URL, and that the certificate names this host"};
  if (code == 3159) return {"the server demands TLS: remove ssl-mode=disabled from the URL"};
  return {};
}

void set_seconds(MYSQL* handle, mysql_option option, Duration duration) {
  const auto seconds = static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(duration).count());
  mysql_options(handle, option, &seconds);
}

MYSQL* new_handle() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    // The library sets SIGPIPE to be ignored, but that is the embedding program's decision.
    struct sigaction before{};
    sigaction(SIGPIPE, nullptr, &before);
    mysql_library_init(0, nullptr, nullptr);
    sigaction(SIGPIPE, &before, nullptr);
  });
  MYSQL* handle = mysql_init(nullptr);
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

sql::Failure::Reason reason_for(unsigned code) {
  using Reason = sql::Failure::Reason;
  if (among(code, {1044, 1045, 1142, 1143, 1227, 1370, 1419})) return Reason::denied;
  if (among(code, {1049, 1054, 1146, 1176, 1412})) return Reason::changed_table;
  if (among(code, {1267, 1270, 1271, 1292, 1300, 1366, 1367, 1525, 1977, 3140, 3141, 3854, 3988, 4078}))
    return Reason::bad_value;
  return among(code, {1205, 1213}) ? Reason::locked : Reason::other;
}

}  // namespace

ServerError::ServerError(unsigned code, Error error) : Failure(reason_for(code), std::move(error)), code_(code) {}

struct Session::State {
  std::unique_ptr<MYSQL, decltype(&mysql_close)> handle{new_handle(), mysql_close};
  std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result{nullptr, mysql_free_result};
  std::vector<std::string_view> fields;
  std::string address;
  bool mariadb = false;
  unsigned version = 0;
  // The library closes its descriptor when the link fails. Ours stays valid, so interrupt() cannot hit a stranger.
  File socket;
  std::optional<std::stop_callback<std::function<void()>>> on_cancel;
};

Session::Session(const Endpoint& endpoint, std::stop_token cancel) {
  if (endpoint.more_hosts.empty()) {
    open(endpoint, std::move(cancel));
    return;
  }
  std::unique_ptr<State> read_only;
  std::vector<Error> failures;
  for (const Endpoint& host : endpoint.each_host()) {
    try {
      open(host, cancel);
      if (is_writable()) return;
      if (!read_only) read_only = std::move(state_);
    } catch (const Error& error) {
      failures.push_back(error);
    }
  }
  if (!read_only) throw no_host_will_do(failures);
  state_ = std::move(read_only);
}

void Session::open(const Endpoint& endpoint, std::stop_token cancel) {
  state_ = std::make_unique<State>();
  state_->address = endpoint.address();
  if (cancel.stop_requested()) throw Error(ErrorKind::transient, "cancelled");
  try {
    connect(endpoint);
  } catch (const ServerError& error) {
    // Of two threads that both need an authentication plugin for the first time, the library fails the second.
    if (!contains(error.what(), "it is already loaded")) throw;
    state_->handle.reset(new_handle());
    connect(endpoint);
  }
  state_->socket = File::duplicate(client::socket_of(state_->handle.get()), state_->address);
  state_->on_cancel.emplace(std::move(cancel), [state = state_.get()] { state->socket.break_connection(); });

  // The greeting's version is not to be trusted: MariaDB and proxies disguise it.
  const std::string version = value("SELECT @@version");
  state_->mariadb = contains(version, "MariaDB");
  const std::string numbers = version.substr(0, version.find_first_not_of("0123456789."));
  for (const std::string_view part : split(numbers, '.')) {
    if (state_->version < 10'000) state_->version = state_->version * 100 + parse_number<unsigned>(part).value_or(0);
  }
  query(fmt::format(
      "SET NAMES utf8mb4, character_set_results = NULL, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', "
      "autocommit = 1, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1, "
      "wait_timeout = 2147483, net_write_timeout = 86400, lock_wait_timeout = 10, {} = 0",
      state_->mariadb ? "max_statement_time" : "max_execution_time"));
  query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
}

Session::~Session() {
  // Freeing a result reads all that is left of it.
  if (state_->result) interrupt();
}

void Session::connect(const Endpoint& endpoint) {
  MYSQL* const handle = state_->handle.get();
  // Left to itself, the library takes "localhost" for the socket and ignores the port.
  const unsigned protocol = endpoint.options.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const unsigned long largest_packet = 1UL << 30U;
  const unsigned no = 0;
  mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &largest_packet);
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &no);
  mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options4(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "tailrace");
  set_seconds(handle, MYSQL_OPT_CONNECT_TIMEOUT, endpoint.options.connect_timeout);
  set_seconds(handle, MYSQL_OPT_READ_TIMEOUT, endpoint.options.read_timeout);
  set_seconds(handle, MYSQL_OPT_WRITE_TIMEOUT, endpoint.options.read_timeout);
  client::set_tls(handle, endpoint);
  const bool by_socket = !endpoint.options.socket.empty();
  if (mysql_real_connect(handle, by_socket ? "localhost" : endpoint.host.c_str(), endpoint.user.c_str(),
                         endpoint.password.c_str(), nullptr, endpoint.port,
                         by_socket ? endpoint.options.socket.c_str() : nullptr,
                         CLIENT_MULTI_RESULTS | CLIENT_REMEMBER_OPTIONS) != nullptr) {
    return;
  }
  if (!client::server_lacks_tls(handle)) fail();
  throw ServerError(tls_error, Error(ErrorKind::unfit, state_->address + " does not offer TLS, which ssl-mode requires",
                                     {"give the server a certificate, or use ssl-mode=preferred"}));
}

void Session::fail() const {
  MYSQL* const handle = state_->handle.get();
  const unsigned code = mysql_errno(handle) == 0 ? server_lost : mysql_errno(handle);
  const std::string message = mysql_errno(handle) == 0 ? "the server ended the stream" : mysql_error(handle);
  throw ServerError(
      code, Error(is_transient(code, message) ? ErrorKind::transient : ErrorKind::unfit,
                  fmt::format("{}: {} (error {})", state_->address, to_valid_utf8(message), code), remedies_for(code)));
}

bool Session::is_mariadb() const { return state_->mariadb; }

unsigned Session::version() const { return state_->version; }

bool Session::is_encrypted() const { return mysql_get_ssl_cipher(state_->handle.get()) != nullptr; }

bool Session::is_writable() {
  const std::string read_only = value("SELECT @@read_only");
  return read_only == "0" || read_only == "OFF";
}

void Session::interrupt() const { state_->socket.break_connection(); }

void Session::stream(std::string_view sql) {
  MYSQL* const handle = state_->handle.get();
  state_->result.reset();
  if (mysql_real_query(handle, sql.data(), sql.size()) != 0) fail();
  state_->result.reset(mysql_use_result(handle));
  if (!state_->result && mysql_field_count(handle) != 0) fail();
  state_->fields.resize(mysql_field_count(handle));
}

std::span<const std::string_view> Session::next_row() {
  if (!state_->result) return {};
  MYSQL* const handle = state_->handle.get();
  if (char* const* const row = mysql_fetch_row(state_->result.get())) {
    const unsigned long* const lengths = mysql_fetch_lengths(state_->result.get());
    for (std::size_t i = 0; i < state_->fields.size(); ++i) state_->fields[i] = {row[i], lengths[i]};
    return state_->fields;
  }
  if (mysql_errno(handle) != 0) fail();
  state_->result.reset();
  // A procedure's rows are followed by its status.
  while (static_cast<bool>(mysql_more_results(handle))) {
    if (mysql_next_result(handle) > 0) fail();
    mysql_free_result(mysql_store_result(handle));
  }
  return {};
}

Result Session::query(std::string_view sql) {
  stream(sql);
  Result result;
  if (!state_->result) result.affected = mysql_affected_rows(state_->handle.get());
  for (unsigned i = 0; i < state_->fields.size(); ++i) {
    result.columns.emplace_back(mysql_fetch_field_direct(state_->result.get(), i)->name);
  }
  for (auto row = next_row(); !row.empty(); row = next_row()) result.rows.emplace_back(row.begin(), row.end());
  return result;
}

std::size_t Session::warnings() const { return mysql_warning_count(state_->handle.get()); }

std::string Session::literal(std::string_view text) const { return quote_text(text); }

void Session::start_dump(const DumpRequest& request) {
  if (!client::start_dump(state_->handle.get(), request)) fail();
}

std::string_view Session::next_event() {
  const std::optional<std::string_view> packet = client::read_dump_packet(state_->handle.get());
  // An event follows a zero byte. Anything else is the end-of-file of a server that is shutting down.
  if (!packet || packet->front() != '\0') fail();
  return packet->substr(1);
}

Error no_host_will_do(std::span<const Error> failures) {
  const auto passing = std::ranges::find(failures, ErrorKind::transient, &Error::kind);
  const Error& decisive = passing != failures.end() ? *passing : failures.front();
  return {decisive.kind(), "no host will do: " + join_each(failures, "; ", std::mem_fn(&Error::what)),
          decisive.remedies()};
}

std::string quote_name(std::string_view name) { return enclosed(name, '`', "`"); }

std::string quote_name(const TableName& name) { return quote_name(name.db) + "." + quote_name(name.table); }

std::string quote_text(std::string_view text) { return enclosed(text, '\'', "'\\"); }

}  // namespace tailrace::mysql
