#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/units.h"
#include "sql/url.h"

namespace tailrace::postgres {

// Everything needed to connect to a server.
struct Endpoint {
  std::map<std::string, std::string> options;  // As libpq names them.
  std::string address;                         // For messages.
  std::string database;
  Duration read_timeout = std::chrono::seconds(20);

  // Paths among the URL's parameters are relative to `folder`. Throws ErrorKind::unfit.
  [[nodiscard]] static Endpoint from(const DatabaseUrl& url, const std::filesystem::path& folder);
};

}  // namespace tailrace::postgres
