#include "sql/url_options.h"

#include <fmt/core.h>

#include <array>
#include <fstream>
#include <optional>

#include "core/text.h"
#include "tailrace/error.h"

namespace tailrace {
namespace {

// Every driver spells these its own way: ssl-mode, ssl_mode, sslMode.
std::string normalized(std::string_view word) {
  std::string result = to_lower(word);
  std::erase_if(result, [](char c) { return c == '-' || c == '_'; });
  if (result.starts_with("tls")) result.replace(0, 3, "ssl");
  return result;
}

TlsMode parse_tls_mode(std::string_view text) {
  const std::string mode = normalized(text);
  if (mode == "disabled" || mode == "disable" || mode == "false") return TlsMode::disabled;
  if (mode == "preferred" || mode == "prefer") return TlsMode::preferred;
  if (mode == "required" || mode == "require") return TlsMode::required;
  if (mode == "verifyca") return TlsMode::verify_ca;
  if (mode == "verifyidentity" || mode == "verifyfull") return TlsMode::verify_identity;
  throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not an ssl-mode)", text),
              {"use disabled, preferred, required, verify-ca or verify-identity"});
}

Duration parse_timeout(std::string_view name, const std::string& text) {
  const auto timeout = parse_duration(parse_number<unsigned>(text) ? text + "s" : text);
  if (!timeout || *timeout < std::chrono::seconds(1) || *timeout > std::chrono::hours(24)) {
    throw Error(ErrorKind::unfit, fmt::format(R"({} is "{}", which is not a duration from 1s to 24h)", name, text));
  }
  return *timeout;
}

std::string readable_file(std::string_view name, const std::filesystem::path& path) {
  if (!std::ifstream(path) || std::filesystem::is_directory(path)) {
    throw Error(ErrorKind::unfit, fmt::format("{} is {}, which cannot be read", name, path.string()),
                {"give the path of a PEM file; a relative one starts at the config file"});
  }
  return path.string();
}

[[noreturn]] void reject_parameter(std::string_view name) {
  const std::array<std::string, 7> known = {"ssl-mode", "ssl-ca",          "ssl-cert",    "ssl-key",
                                            "socket",   "connect_timeout", "read_timeout"};
  throw Error(ErrorKind::unfit, fmt::format(R"(the URL has the unknown parameter "{}")", name),
              {fmt::format(R"(did you mean "{}"? Known are {})", nearest(name, known), join(known, ", "))});
}

}  // namespace

UrlOptions UrlOptions::from(const Url& url, const std::filesystem::path& folder) {
  UrlOptions options;
  std::optional<TlsMode> mode;
  for (const auto& [name, value] : url.parameters) {
    const std::string key = normalized(name);
    if (key == "sslmode" || key == "ssl") {
      mode = parse_tls_mode(value);
    } else if (key == "sslca" || key == "sslrootcert") {
      options.tls_ca = readable_file(name, folder / value);
    } else if (key == "sslcert") {
      options.tls_cert = readable_file(name, folder / value);
    } else if (key == "sslkey") {
      options.tls_key = readable_file(name, folder / value);
    } else if (key == "socket") {
      options.socket = (folder / value).string();
    } else if (key == "connecttimeout") {
      options.connect_timeout = parse_timeout(name, value);
    } else if (key == "readtimeout") {
      options.read_timeout = parse_timeout(name, value);
    } else {
      reject_parameter(name);
    }
  }
  if (!options.socket.empty() && !url.more_hosts.empty()) {
    throw Error(ErrorKind::unfit, "the database URL has both a list of hosts and a socket", {"remove one of them"});
  }
  options.tls = mode.value_or(options.tls_ca.empty() ? TlsMode::preferred : TlsMode::verify_ca);
  if (options.tls == TlsMode::verify_ca && options.tls_ca.empty()) {
    throw Error(ErrorKind::unfit, "ssl-mode=verify-ca needs the authority's certificate",
                {"add ssl-ca=FILE to the URL, or use verify-identity with the system's authorities"});
  }
  return options;
}

std::string UrlOptions::address(const std::string& host, std::uint16_t port) const {
  if (!socket.empty()) return socket;
  return host_and_port(host, port);
}

}  // namespace tailrace
