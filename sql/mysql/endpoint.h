#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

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
  std::vector<HostAndPort> more_hosts;  // Servers that can take the place of `host`.

  // Paths among the URL's parameters are relative to `folder`. Throws ErrorKind::unfit.
  [[nodiscard]] static Endpoint from(const DatabaseUrl& url, const std::filesystem::path& folder) {
    return {url.host,      url.port, url.user, url.password.value_or(""), url.name, UrlOptions::from(url, folder),
            url.more_hosts};
  }

  // For messages.
  [[nodiscard]] std::string address() const {
    std::string text = options.address(host, port);
    for (const HostAndPort& other : more_hosts) text += "," + options.address(other.host, other.port);
    return text;
  }

  // In the URL's order, each with only that host.
  [[nodiscard]] std::vector<Endpoint> each_host() const {
    std::vector<Endpoint> all = {{host, port, user, password, database, options}};
    for (const HostAndPort& other : more_hosts)
      all.push_back({other.host, other.port, user, password, database, options});
    return all;
  }

  // For a connection whose statements may rightly take long before they answer.
  [[nodiscard]] Endpoint patient() const {
    Endpoint endpoint = *this;
    endpoint.options.read_timeout *= query_patience;
    return endpoint;
  }
};

}  // namespace tailrace::mysql
