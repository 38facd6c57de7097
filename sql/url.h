#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace {

enum class Database : std::uint8_t { mysql, postgres, sqlite };

struct HostAndPort {
  std::string host;
  std::uint16_t port = 0;
};

// Where a database is. Every part is percent-decoded.
struct DatabaseUrl {
  Database database = Database::mysql;
  std::string user;
  std::optional<std::string> password;
  std::string host;
  std::uint16_t port = 0;
  std::vector<HostAndPort> more_hosts;  // After the first, in a list of MySQL servers.
  std::string name;                     // The database, or SQLite's file.
  std::vector<std::pair<std::string, std::string>> parameters;

  // mysql://, mariadb://, postgres://, postgresql:// or sqlite:.
  // Throws ErrorKind::unfit, and never repeats the URL, which may hold a password.
  [[nodiscard]] static DatabaseUrl parse(std::string_view text);

  // `text` is meant as a URL, not as a file's path.
  [[nodiscard]] static bool looks_like(std::string_view text);
};

}  // namespace tailrace
