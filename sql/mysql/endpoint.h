#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "core/units.h"
#include "sql/url.h"

namespace tailrace::mysql {

// As the mysql client's --ssl-mode.
enum class TlsMode : std::uint8_t { disabled, preferred, required, verify_ca, verify_identity };

// Everything needed to connect to a server.
struct Endpoint {
  std::string host;
  std::uint16_t port = 0;
  std::string socket;  // If set, used in place of host and port.
  std::string user;
  std::string password;
  std::string database;
  TlsMode tls = TlsMode::preferred;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  Duration connect_timeout = std::chrono::seconds(10);
  Duration read_timeout = std::chrono::seconds(20);

  // Paths among the URL's parameters are relative to `folder`. Throws ErrorKind::unfit.
  [[nodiscard]] static Endpoint from(const DatabaseUrl& url, const std::filesystem::path& folder);

  // For messages.
  [[nodiscard]] std::string address() const;

  // For a connection whose statements may rightly take long before they answer.
  [[nodiscard]] Endpoint patient() const;
};

}  // namespace tailrace::mysql
