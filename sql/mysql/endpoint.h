#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "sql/url.h"
#include "sql/url_options.h"

namespace tailrace::mysql {

// Everything needed to connect to a server.
struct Endpoint {
  std::string host;
  std::uint16_t port = 0;
  std::string user;
  std::string password;
  std::string database;
  UrlOptions options;

  // Paths among the URL's parameters are relative to `folder`. Throws ErrorKind::unfit.
  [[nodiscard]] static Endpoint from(const DatabaseUrl& url, const std::filesystem::path& folder) {
    return {url.host, url.port, url.user, url.password.value_or(""), url.name, UrlOptions::from(url, folder)};
  }

  // For messages.
  [[nodiscard]] std::string address() const { return options.address(host, port); }

  // For a connection whose statements may rightly take long before they answer.
  [[nodiscard]] Endpoint patient() const {
    Endpoint endpoint = *this;
    endpoint.options.read_timeout *= query_patience;
    return endpoint;
  }
};

}  // namespace tailrace::mysql
