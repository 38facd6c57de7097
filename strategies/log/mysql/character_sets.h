#pragma once

#include <string>
#include <string_view>

#include "sql/mysql/charset.h"

// What can be known of the servers' character sets without asking one.
namespace tailrace::mysql {

// A collation's name starts with its character set's.
[[nodiscard]] inline std::string_view charset_of(std::string_view collation) {
  return collation.substr(0, collation.find('_'));
}

// A name that will do for a collation of which only the character set matters.
[[nodiscard]] std::string plain_collation(std::string_view charset);

// Empty for a number that is not known.
[[nodiscard]] std::string_view charset_of_collation(unsigned number);

// The most bytes of one character.
[[nodiscard]] unsigned character_width(std::string_view charset);

// The C library's mappings, which differ from the servers' in a few characters of the Asian sets. It throws
// ErrorKind::unfit for a character set that the library lacks.
[[nodiscard]] Charset::Mapper system_mapper();

}  // namespace tailrace::mysql
