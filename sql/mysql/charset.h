#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/arena.h"
#include "sql/mysql/session.h"

namespace tailrace::mysql {

// Turns a column's stored bytes into the UTF-8 that SELECT would give. Not thread-safe.
//
// The servers' tables differ from iconv's, and from one another's. So apart from the Unicode encodings nothing is
// built in: mappings come from the server, 256 characters at a time, when text first needs them.
class Charset {
 public:
  // The UTF-8 of `prefix` followed by each byte in turn; empty where that is no character.
  using Mapper = std::function<std::vector<std::string>(std::string_view charset, std::string_view prefix)>;

  Charset(std::string name, Mapper mapper);

  // Nothing needs converting.
  [[nodiscard]] bool is_utf8() const { return form_ == Form::utf8; }

  // The result is `bytes` itself or lies in `arena`.
  [[nodiscard]] std::string_view to_utf8(std::string_view bytes, Arena& arena);

 private:
  enum class Form : std::uint8_t {
    utf8,
    binary,
    ucs2,
    utf16,
    utf16le,
    utf32,
    one_byte,
    two_byte,
    sjis,
    euc_jp,
    gb18030
  };

  struct Character {
    std::array<char, 4> utf8{'?'};
    std::uint8_t size = 1;
  };
  using Page = std::array<Character, 256>;

  [[nodiscard]] static Form form_of(std::string_view name);
  [[nodiscard]] std::size_t character_size(std::string_view bytes) const;
  [[nodiscard]] const Page& page(std::string_view prefix);
  char* convert_mapped(std::string_view bytes, char* out);
  char* convert_unicode(std::string_view bytes, char* out) const;

  std::string name_;
  Form form_;
  Mapper mapper_;
  std::unordered_map<std::uint32_t, Page> pages_;  // By prefix.
  const Page* first_page_ = nullptr;
  bool keeps_ascii_ = false;
};

// The character sets of one server, by name.
class Charsets {
 public:
  explicit Charsets(Charset::Mapper mapper) : mapper_(std::move(mapper)) {}

  // Asks `session`, which must outlive the result and be between statements whenever text is converted.
  [[nodiscard]] static Charset::Mapper ask(Session& session);

  // The empty name is for values that the server prints as ASCII.
  [[nodiscard]] Charset& operator[](const std::string& name) {
    return charsets_.try_emplace(name, name, mapper_).first->second;
  }

 private:
  Charset::Mapper mapper_;
  std::map<std::string, Charset> charsets_;
};

}  // namespace tailrace::mysql
