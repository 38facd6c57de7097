#include "server/listen_address.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>

#include "core/text.h"
#include "tailrace/error.h"

namespace tailrace::server {

ListenAddress ListenAddress::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const bool has_colon = colon != std::string_view::npos;
  std::string host(has_colon ? text.substr(0, colon) : "");
  const bool is_v6 = host.starts_with('[') && host.ends_with(']');
  if (is_v6) host = host.substr(1, host.size() - 2);
  if (host.empty() || host == "localhost") host = "127.0.0.1";
  const std::uint16_t port = parse_number<std::uint16_t>(has_colon ? text.substr(colon + 1) : text).value_or(0);
  const int family = is_v6 ? AF_INET6 : AF_INET;
  in6_addr binary{};
  std::array<char, INET6_ADDRSTRLEN> usual{};
  if (port == 0 || inet_pton(family, host.c_str(), &binary) != 1 ||
      inet_ntop(family, &binary, usual.data(), usual.size()) == nullptr) {
    throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not an address to listen on)", text),
                {R"(write an IP address and a port from 1 to 65535, as in "127.0.0.1:9464" or "[::1]:9464")"});
  }
  return {.host = usual.data(), .port = port};
}

std::string ListenAddress::text() const { return host_and_port(host, port); }

}  // namespace tailrace::server
