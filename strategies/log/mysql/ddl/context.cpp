#include "strategies/log/mysql/ddl/context.h"

#include "strategies/log/mysql/character_sets.h"

namespace tailrace::mysql::ddl {

std::string Flavor::spelled(std::string_view name) const {
  const std::string_view charset = charset_of(name);
  if (charset != "utf8" && charset != "utf8mb3") return std::string(name);
  const bool is_renamed = version >= (is_mariadb ? 100601U : 80030U);
  return (is_renamed ? "utf8mb3" : "utf8") + std::string(name.substr(charset.size()));
}

std::string Context::collation(const Encoding& given, std::string_view inherited) const {
  const bool has_charset = !given.charset.empty() && given.charset != Encoding::inherited;
  const std::string charset = has_charset ? flavor.spelled(given.charset) : std::string(charset_of(inherited));
  // MariaDB's newer collations may leave out their character set.
  if (given.collation.starts_with("uca")) return charset.empty() ? "" : charset + "_" + given.collation;
  if (!given.collation.empty() && given.collation != Encoding::inherited) return flavor.spelled(given.collation);
  if (charset.empty() || (!has_charset && given.collation.empty())) return std::string(inherited);
  if (charset == "utf8mb4" && !utf8mb4_collation.empty()) return utf8mb4_collation;
  const auto found = flavor.default_collations.find(charset);
  return found != flavor.default_collations.end() ? found->second : plain_collation(charset);
}

}  // namespace tailrace::mysql::ddl
