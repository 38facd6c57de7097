#pragma once

#include <mysql.h>

#include <optional>
#include <string_view>

#include "sql/mysql/endpoint.h"
#include "sql/mysql/session.h"

// All that differs between MariaDB's libmysqlclient and Oracle's. Private to Session.
namespace tailrace::mysql::client {

// Sets the endpoint's TLS mode so that it holds before any credential is sent.
void set_tls(MYSQL* handle, const Endpoint& endpoint);

// Connecting failed because the mode requires TLS and the server offers none.
[[nodiscard]] bool server_lacks_tls(MYSQL* handle);

[[nodiscard]] int socket_of(MYSQL* handle);

// On failure these leave the error in the handle.
[[nodiscard]] bool start_dump(MYSQL* handle, const DumpRequest& request);
[[nodiscard]] std::optional<std::string_view> read_dump_packet(MYSQL* handle);

}  // namespace tailrace::mysql::client
