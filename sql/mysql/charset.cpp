#include "sql/mysql/charset.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace tailrace::mysql {
namespace {

char* write_utf8(char* out, std::uint32_t code) {
  if (code > 0x10FFFF) code = '?';
  if (code < 0x80) {
    *out++ = static_cast<char>(code);
    return out;
  }
  unsigned following = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  *out++ = static_cast<char>((0xFF80U >> following) | (code >> (6 * following)));
  while (following-- > 0) *out++ = static_cast<char>(0x80U | ((code >> (6 * following)) & 0x3FU));
  return out;
}

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char c : bytes) value = value << 8U | static_cast<unsigned char>(c);
  return value;
}

}  // namespace

Charset::Charset(std::string name, Mapper mapper)
    : name_(std::move(name)), form_(form_of(name_)), mapper_(std::move(mapper)) {}

Charset::Form Charset::form_of(std::string_view name) {
  static const std::map<std::string_view, Form> forms = {
      {"binary", Form::binary},  {"ucs2", Form::ucs2},      {"utf16", Form::utf16},    {"utf16le", Form::utf16le},
      {"utf32", Form::utf32},    {"big5", Form::two_byte},  {"euckr", Form::two_byte}, {"gb2312", Form::two_byte},
      {"gbk", Form::two_byte},   {"sjis", Form::sjis},      {"cp932", Form::sjis},     {"ujis", Form::euc_jp},
      {"eucjpms", Form::euc_jp}, {"gb18030", Form::gb18030}};
  if (name.empty() || name.starts_with("utf8")) return Form::utf8;
  const auto found = forms.find(name);
  return found == forms.end() ? Form::one_byte : found->second;
}

std::string_view Charset::to_utf8(std::string_view bytes, Arena& arena) {
  if (form_ == Form::utf8 || bytes.empty()) return bytes;
  if (form_ == Form::binary) return arena.copy(to_valid_utf8(bytes));
  const bool mapped = form_ >= Form::one_byte;
  if (mapped && first_page_ == nullptr) {
    const Page& first = page("");
    keeps_ascii_ = true;
    for (std::size_t c = 0; c < 0x80; ++c)
      keeps_ascii_ &= first[c].size == 1 && first[c].utf8[0] == static_cast<char>(c);
    first_page_ = &first;
  }
  if (keeps_ascii_ && is_ascii(bytes)) return bytes;
  char* const out = arena.reserve((bytes.size() * 3) + 4);
  return arena.keep(mapped ? convert_mapped(bytes, out) : convert_unicode(bytes, out));
}

std::size_t Charset::character_size(std::string_view bytes) const {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead <= 0x80 || lead == 0xFF) return 1;
  switch (form_) {
    case Form::two_byte: return 2;
    case Form::sjis: return lead >= 0xA0 && lead <= 0xDF ? 1 : 2;
    case Form::euc_jp: return lead == 0x8F ? 3 : 2;
    case Form::gb18030: return bytes.size() > 1 && bytes[1] >= '0' && bytes[1] <= '9' ? 4 : 2;
    default: return 1;
  }
}

const Charset::Page& Charset::page(std::string_view prefix) {
  const std::uint32_t key = big_endian(prefix);  // Unique, because no prefix starts with a zero.
  if (const auto known = pages_.find(key); known != pages_.end()) return known->second;
  const std::vector<std::string> mapped = mapper_(name_, prefix);
  Page& fresh = pages_[key];
  for (std::size_t last = 0; last < fresh.size(); ++last) {
    const std::string& utf8 = mapped.at(last);
    // What is not one character, the server answers with nothing or with `?` and the rest.
    if (utf8.empty() || utf8.size() > std::min<std::size_t>(4, 3 * (prefix.size() + 1)) || utf8.front() == '?')
      continue;
    std::ranges::copy(utf8, fresh[last].utf8.begin());
    fresh[last].size = static_cast<std::uint8_t>(utf8.size());
  }
  return fresh;
}

char* Charset::convert_mapped(std::string_view bytes, char* out) {
  while (!bytes.empty()) {
    const std::size_t size = std::min(character_size(bytes), bytes.size());
    const Page& characters = size == 1 ? *first_page_ : page(bytes.substr(0, size - 1));
    const Character& character = characters[static_cast<unsigned char>(bytes[size - 1])];
    std::ranges::copy(character.utf8, out);
    out += character.size;
    bytes.remove_prefix(size);
  }
  return out;
}

char* Charset::convert_unicode(std::string_view bytes, char* out) const {
  const std::size_t unit = form_ == Form::utf32 ? 4 : 2;
  const auto take = [&] {
    const std::uint32_t code = big_endian(bytes.substr(0, unit));
    bytes.remove_prefix(unit);
    return form_ == Form::utf16le ? (code >> 8U) | ((code & 0xFFU) << 8U) : code;
  };
  while (bytes.size() >= unit) {
    std::uint32_t code = take();
    const bool pairs = form_ == Form::utf16 || form_ == Form::utf16le;
    if (pairs && (code & 0xFC00U) == 0xD800 && bytes.size() >= unit) {
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (take() & 0x3FFU);
    }
    out = write_utf8(out, code);
  }
  return out;
}

Charset::Mapper Charsets::ask(Session& session) {
  return [&session](std::string_view charset, std::string_view prefix) {
    std::string sql = "SELECT 0";
    for (unsigned last = 0; last < 256; ++last) {
      sql += fmt::format(", CONVERT(CONVERT(x'{}{:02x}' USING {}) USING utf8mb4) c", to_hex(prefix), last,
                         quote_name(charset));
    }
    const std::vector<std::string> row = session.query(sql).rows.at(0);
    return std::vector<std::string>(row.begin() + 1, row.end());
  };
}

}  // namespace tailrace::mysql
