#include "strategies/log/mysql/character_sets.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/text.h"

namespace tailrace::mysql {
namespace {

struct CharacterSet {
  std::string_view name;
  unsigned width = 1;
  const char* iconv_name = "";  // Empty where there is none, or none is needed.
  std::string_view collations;  // Their numbers, singly and in ranges.
};

constexpr std::array<CharacterSet, 41> character_sets = {{
    {"utf8mb4", 4, "", "45-46 224-247 255-323 608-610 2304-2559"},
    {"utf8mb3", 3, "", "33 76 83 192-215 223 576-578 2048-2303"},
    {"binary", 1, "", "63"},
    {"latin1", 1, "CP1252", "5 8 15 31 47-49 94"},
    {"armscii8", 1, "ARMSCII-8", "32 64"},
    {"ascii", 1, "ASCII", "11 65"},
    {"big5", 2, "BIG5", "1 84"},
    {"cp1250", 1, "CP1250", "26 34 44 66 99"},
    {"cp1251", 1, "CP1251", "14 23 50-52"},
    {"cp1256", 1, "CP1256", "57 67"},
    {"cp1257", 1, "CP1257", "29 58-59"},
    {"cp850", 1, "CP850", "4 80"},
    {"cp852", 1, "CP852", "40 81"},
    {"cp866", 1, "CP866", "36 68"},
    {"cp932", 2, "CP932", "95-96"},
    {"dec8", 1, "DEC-MCS", "3 69"},
    {"eucjpms", 3, "EUC-JP-MS", "97-98"},
    {"euckr", 2, "CP949", "19 85"},
    {"gb18030", 4, "GB18030", "248-250"},
    {"gb2312", 2, "GB2312", "24 86"},
    {"gbk", 2, "GBK", "28 87"},
    {"geostd8", 1, "", "92-93"},
    {"greek", 1, "ISO-8859-7", "25 70"},
    {"hebrew", 1, "ISO-8859-8", "16 71"},
    {"hp8", 1, "HP-ROMAN8", "6 72"},
    {"keybcs2", 1, "", "37 73"},
    {"koi8r", 1, "KOI8-R", "7 74"},
    {"koi8u", 1, "KOI8-U", "22 75"},
    {"latin2", 1, "ISO-8859-2", "2 9 21 27 77"},
    {"latin5", 1, "ISO-8859-9", "30 78"},
    {"latin7", 1, "ISO-8859-13", "20 41-42 79"},
    {"macce", 1, "MAC-CENTRALEUROPE", "38 43"},
    {"macroman", 1, "MACINTOSH", "39 53"},
    {"sjis", 2, "CP932", "13 88"},  // The library's own SJIS has a yen sign for the backslash.
    {"swe7", 1, "SEN_850200_C", "10 82"},
    {"tis620", 1, "TIS-620", "18 89"},
    {"ucs2", 2, "", "35 90 128-151 159 640-642 2560-2815"},
    {"ujis", 3, "EUC-JP", "12 91"},
    {"utf16", 4, "", "54-55 101-124 672-674 2816-3071"},
    {"utf16le", 4, "", "56 62"},
    {"utf32", 4, "", "60-61 160-183 736-738 3072-3327"},
}};

CharacterSet character_set(std::string_view name) {
  const auto* const found = std::ranges::find(character_sets, name == "utf8" ? "utf8mb3" : name, &CharacterSet::name);
  return found == character_sets.end() ? CharacterSet() : *found;
}

std::string converted(iconv_t converter, std::string bytes) {
  std::array<char, 16> utf8{};
  char* in = bytes.data();
  char* out = utf8.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = utf8.size();
  if (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1)) return {};
  return {utf8.data(), out};
}

}  // namespace

std::string plain_collation(std::string_view charset) {
  return std::string(charset) + (charset == "binary" || charset.empty() ? "" : "_bin");
}

std::string_view charset_of_collation(unsigned number) {
  constexpr unsigned no_pad = 1024;  // MariaDB adds it to the number of a collation that pads.
  if (number >= no_pad && number < 2 * no_pad) number -= no_pad;
  for (const CharacterSet& set : character_sets) {
    for (const std::string_view range : split(set.collations, ' ')) {
      const std::vector<std::string_view> ends = split(range, '-');
      if (parse_number<unsigned>(ends.front()) <= number && number <= parse_number<unsigned>(ends.back()))
        return set.name;
    }
  }
  return {};
}

unsigned character_width(std::string_view charset) { return character_set(charset).width; }

Charset::Mapper system_mapper() {
  return [](std::string_view charset, std::string_view prefix) {
    const char* const name = character_set(charset).iconv_name;
    iconv_t opened = *name == '\0' ? nullptr : iconv_open("UTF-8", name);
    if (opened == nullptr || reinterpret_cast<std::intptr_t>(opened) == -1) {
      throw Error(ErrorKind::unfit, fmt::format("the character set {} cannot be converted without a server", charset),
                  {"give --schema a server's URL"});
    }
    const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
    std::vector<std::string> page;
    for (unsigned last = 0; last < 256; ++last) {
      std::string& utf8 = page.emplace_back(converted(converter.get(), std::string(prefix) + static_cast<char>(last)));
      // The servers' latin1 has control characters in the five gaps of Windows-1252.
      if (utf8.empty() && charset == "latin1") utf8 = {'\xC2', static_cast<char>(last)};
    }
    return page;
  };
}

}  // namespace tailrace::mysql
