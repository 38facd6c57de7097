#include "sql/mysql/client.h"

#ifdef LIBMARIADB
#include <mysql/plugin_auth.h>
#endif

#include <mutex>
#include <string>

#include "core/text.h"

namespace tailrace::mysql::client {
namespace {

void set_certificates(MYSQL* handle, const Endpoint& endpoint) {
  if (!endpoint.options.tls_ca.empty()) mysql_options(handle, MYSQL_OPT_SSL_CA, endpoint.options.tls_ca.c_str());
  if (!endpoint.options.tls_cert.empty()) mysql_options(handle, MYSQL_OPT_SSL_CERT, endpoint.options.tls_cert.c_str());
  if (!endpoint.options.tls_key.empty()) mysql_options(handle, MYSQL_OPT_SSL_KEY, endpoint.options.tls_key.c_str());
}

}  // namespace

#ifdef LIBMARIADB

namespace {

constexpr const char* tls_required_key = "tailrace_tls_required";

bool offers_tls(const MYSQL* handle) { return (handle->server_capabilities & CLIENT_SSL) != 0; }

bool requires_tls(MYSQL* handle) {
  void* flag = nullptr;
  mysql_get_optionv(handle, MARIADB_OPT_USERDATA, const_cast<char*>(tls_required_key), &flag);
  return flag != nullptr;
}

// Asked for TLS by a server that offers none, MariaDB's connector goes on in the clear and still believes the link
// to be safe, so caching_sha2_password sends the bare password. An authentication plugin is the only hook between
// the greeting and the first reply. This one settles the matter there, and lets the server switch to its own plugin.
int tls_gate(MYSQL_PLUGIN_VIO* vio, MYSQL* handle) {
  if (!offers_tls(handle)) {
    if (requires_tls(handle)) return CR_ERROR;
    for (const auto option : {MYSQL_OPT_SSL_CA, MYSQL_OPT_SSL_CERT, MYSQL_OPT_SSL_KEY}) {
      mysql_options(handle, option, nullptr);
    }
    handle->options.use_ssl = 0;
  }
  return vio->write_packet(vio, nullptr, 0) == 0 ? CR_OK : CR_ERROR;
}

// As in <mysql/client_plugin.h>, which includes a header that Debian does not install.
struct AuthenticationPlugin {
  MYSQL_CLIENT_PLUGIN_HEADER
  int (*authenticate)(MYSQL_PLUGIN_VIO*, MYSQL*);
};

void use_tls_gate(MYSQL* handle) {
  static AuthenticationPlugin plugin{
      .type = 2, .interface_version = 0x0100, .name = "tailrace_tls_gate", .authenticate = tls_gate};
  static std::once_flag registered;
  std::call_once(registered,
                 [&] { mysql_client_register_plugin(handle, reinterpret_cast<st_mysql_client_plugin*>(&plugin)); });
  mysql_options(handle, MYSQL_DEFAULT_AUTH, plugin.name);
}

void put(std::string& packet, std::uint64_t value, unsigned bytes) {
  for (unsigned i = 0; i < bytes; ++i) packet += static_cast<char>(value >> (8 * i));
}

}  // namespace

void set_tls(MYSQL* handle, const Endpoint& endpoint) {
  const my_bool verify_name = endpoint.options.tls == TlsMode::verify_identity ? 1 : 0;
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify_name);
  if (endpoint.options.tls == TlsMode::disabled) return;
  const my_bool yes = 1;
  mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &yes);
  set_certificates(handle, endpoint);  // Given an authority, the connector verifies the chain.
  if (endpoint.options.tls >= TlsMode::required) mysql_optionsv(handle, MARIADB_OPT_USERDATA, tls_required_key, handle);
  use_tls_gate(handle);
}

bool server_lacks_tls(MYSQL* handle) {
  return requires_tls(handle) && handle->server_capabilities != 0 && !offers_tls(handle);
}

int socket_of(MYSQL* handle) { return mysql_get_socket(handle); }

bool start_dump(MYSQL* handle, const DumpRequest& request) {
  constexpr auto dump_by_gtid = static_cast<enum_server_command>(30);  // MySQL's, so MariaDB's header lacks it.
  constexpr unsigned through_gtid = 4;
  std::string packet;
  if (request.gtids) {
    put(packet, through_gtid, 2);
    put(packet, request.server_id, 4);
    put(packet, 0, 4);  // The length of a file name.
    put(packet, 4, 8);  // The first event's offset.
    put(packet, request.gtids->size(), 4);
    packet += *request.gtids;
  } else {
    put(packet, request.offset, 4);
    put(packet, 0, 2);  // Flags.
    put(packet, request.server_id, 4);
    packet += request.file;
  }
  const enum_server_command command = request.gtids ? dump_by_gtid : COM_BINLOG_DUMP;
  return handle->methods->db_command(handle, command, packet.data(), packet.size(), 1, nullptr) == 0;
}

std::optional<std::string_view> read_dump_packet(MYSQL* handle) {
  const unsigned long size = mysql_net_read_packet(handle);
  if (size == packet_error || size == 0) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(handle->net.read_pos), size);
}

#else

void set_tls(MYSQL* handle, const Endpoint& endpoint) {
  const unsigned mode = SSL_MODE_DISABLED + static_cast<unsigned>(endpoint.options.tls);
  if (endpoint.options.tls != TlsMode::disabled) set_certificates(handle, endpoint);
  mysql_options(handle, MYSQL_OPT_SSL_MODE, &mode);
  const bool yes = true;
  mysql_options(handle, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &yes);
}

bool server_lacks_tls(MYSQL* handle) { return contains(mysql_error(handle), "server doesn't support it"); }

int socket_of(MYSQL* handle) { return handle->net.fd; }

bool start_dump(MYSQL* handle, const DumpRequest& request) {
  MYSQL_RPL dump{.file_name_length = request.file.size(),
                 .file_name = request.file.c_str(),
                 .start_position = request.offset,
                 .server_id = request.server_id};
  if (request.gtids) {
    dump.flags = MYSQL_RPL_GTID;
    dump.gtid_set_encoded_size = request.gtids->size();
    dump.gtid_set_arg = const_cast<char*>(request.gtids->data());
  }
  return mysql_binlog_open(handle, &dump) == 0;
}

std::optional<std::string_view> read_dump_packet(MYSQL* handle) {
  MYSQL_RPL dump{};
  if (mysql_binlog_fetch(handle, &dump) != 0 || dump.size == 0) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(dump.buffer), dump.size);
}

#endif

}  // namespace tailrace::mysql::client
