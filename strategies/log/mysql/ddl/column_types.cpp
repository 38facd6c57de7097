#include "strategies/log/mysql/ddl/column_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/text.h"
#include "sql/mysql/column_type.h"
#include "strategies/log/mysql/character_sets.h"
#include "strategies/log/mysql/labels.h"

namespace tailrace::mysql::ddl {
namespace {

struct ObjectSize {
  std::string_view prefix;
  std::uint64_t bytes = 0;
};

constexpr std::array<ObjectSize, 4> object_sizes = {
    {{"tiny", 0xFF}, {"", 0xFFFF}, {"medium", 0xFF'FFFF}, {"long", 0xFFFF'FFFF}}};

std::string_view word_of(std::string_view type) { return type.substr(0, type.find_first_of("( ")); }

// 0 unless it is a TEXT or a BLOB.
std::uint64_t object_bytes(std::string_view word) {
  if (!word.ends_with("text") && !word.ends_with("blob")) return 0;
  const auto* const size = std::ranges::find(object_sizes, word.substr(0, word.size() - 4), &ObjectSize::prefix);
  return size == object_sizes.end() ? 0 : size->bytes;
}

std::string object_type(std::uint64_t bytes, bool is_binary) {
  const auto* const size =
      std::ranges::lower_bound(object_sizes, std::min(bytes, object_sizes.back().bytes), {}, &ObjectSize::bytes);
  return std::string(size->prefix) + (is_binary ? "blob" : "text");
}

unsigned size_at(const ColumnSpec& spec, std::size_t index, unsigned otherwise) {
  return index < spec.sizes.size() ? spec.sizes[index] : otherwise;
}

std::string sign_words(const ColumnSpec& spec) {
  return std::string(spec.is_unsigned ? " unsigned" : "") + (spec.zerofill ? " zerofill" : "");
}

std::optional<std::string> integer_type(const ColumnSpec& spec, const Flavor& flavor) {
  static const std::map<std::string_view, unsigned> signed_widths = {
      {"tinyint", 4}, {"smallint", 6}, {"mediumint", 9}, {"int", 11}, {"bigint", 20}};
  const auto found = signed_widths.find(spec.type);
  if (found == signed_widths.end()) return std::nullopt;
  const unsigned usual = found->second - (spec.is_unsigned && spec.type != "bigint" ? 1 : 0);
  const unsigned width = size_at(spec, 0, 0) == 0 ? usual : spec.sizes[0];
  const bool is_boolean = spec.type == "tinyint" && width == 1 && !spec.is_unsigned;
  const bool shows_width = !flavor.is_mysql_from(80019) || spec.zerofill || is_boolean;
  return spec.type + (shows_width ? fmt::format("({})", width) : "") + sign_words(spec);
}

std::optional<std::string> number_type(const ColumnSpec& spec, const Flavor& flavor) {
  if (spec.type == "bit") return fmt::format("bit({})", size_at(spec, 0, 1));
  if (spec.type == "year") return flavor.is_mysql_from(80019) ? "year" : fmt::format("year({})", size_at(spec, 0, 4));
  if (spec.type == "decimal") {
    const unsigned precision = size_at(spec, 0, 0);
    return fmt::format("decimal({},{}){}", precision == 0 ? 10 : precision, size_at(spec, 1, 0), sign_words(spec));
  }
  if (spec.type != "float" && spec.type != "double") return integer_type(spec, flavor);
  if (spec.sizes.size() == 2)
    return fmt::format("{}({},{}){}", spec.type, spec.sizes[0], spec.sizes[1], sign_words(spec));
  constexpr unsigned float_bits = 24;
  return (size_at(spec, 0, 0) > float_bits ? "double" : spec.type) + sign_words(spec);
}

// Those without a character set.
std::optional<std::string> plain_type(const ColumnSpec& spec, const Flavor& flavor) {
  if (auto number = number_type(spec, flavor)) return number;
  using Base = ColumnType::Base;
  switch (ColumnType::parse(spec.type).base) {
    case Base::time:
    case Base::datetime:
    case Base::timestamp: return size_at(spec, 0, 0) == 0 ? spec.type : fmt::format("{}({})", spec.type, spec.sizes[0]);
    case Base::vector: return fmt::format("vector({})", size_at(spec, 0, 2048));
    case Base::geometry:
      return spec.type == "geometrycollection" && flavor.is_mysql_from(80011) ? "geomcollection" : spec.type;
    case Base::json: return flavor.is_mariadb ? std::nullopt : std::optional(spec.type);
    case Base::date:
    case Base::uuid:
    case Base::inet4:
    case Base::inet6: return spec.type;
    default: return std::nullopt;
  }
}

std::string collation_of(const ColumnSpec& spec, std::string_view inherited, const Context& context) {
  if (spec.type.ends_with("binary") || spec.type.ends_with("blob")) return "binary";
  if (spec.type == "json") return "utf8mb4_bin";
  const std::string collation = context.collation(spec.encoding, inherited);
  if (collation.empty()) throw CannotFollow("a default character set that is not known");
  return spec.binary_collation && spec.encoding.collation.empty() ? plain_collation(charset_of(collation)) : collation;
}

std::string labelled_type(const ColumnSpec& spec, std::string_view charset, const Context& context) {
  std::vector<std::string> labels = spec.labels;
  for (std::string& label : labels) {
    // The server has kept other bytes than these, or put question marks for them.
    const bool is_mangled = contains(label, "\xEF\xBF\xBD") || (charset == "binary" && !is_ascii(label)) ||
                            (as_catalog_shows(label) != label && !context.sends_all_unicode);
    if (is_mangled) throw CannotFollow("a label that its session could not spell");
    if (character_width(charset) < 4) label = as_catalog_shows(label);
    if (charset != "binary") label.erase(label.find_last_not_of(' ') + 1);
  }
  return type_with_labels(spec.type, labels);
}

std::string string_type(const ColumnSpec& spec, std::string_view charset, const Context& context) {
  if (spec.type == "enum" || spec.type == "set") return labelled_type(spec, charset, context);
  if (spec.type == "json") return "longtext";
  const bool is_binary = charset == "binary";
  if (spec.type == "char" || spec.type == "binary")
    return fmt::format("{}({})", is_binary ? "binary" : "char", size_at(spec, 0, 1));
  const std::uint64_t bytes = std::uint64_t{size_at(spec, 0, 0)} * character_width(charset);
  if (spec.type == "varchar" || spec.type == "varbinary") {
    // Outside strict mode, one that is too long becomes a TEXT.
    if (bytes <= object_sizes[1].bytes)
      return fmt::format("{}({})", is_binary ? "varbinary" : "varchar", size_at(spec, 0, 0));
    return object_type(bytes, is_binary);
  }
  if (object_bytes(spec.type) == 0) throw CannotFollow(fmt::format(R"(the type "{}")", spec.type));
  return object_type(bytes > 0 ? bytes : object_bytes(spec.type), is_binary);
}

void set_collation(Column& column, const std::string& collation) {
  column.kind = ColumnType::parse(column.type).kind();
  column.collation = column.kind == Kind::binary ? "" : collation;
  column.charset = charset_of(column.collation);
}

}  // namespace

Column resolve(const ColumnSpec& spec, std::string_view collation, const Context& context) {
  if (context.syntax.has(Mode::maxdb) || (context.flavor.is_mariadb && context.syntax.has(Mode::oracle)))
    throw CannotFollow("the types of another database's mode");
  const bool is_old_timestamp = spec.type == "timestamp" && !context.explicit_timestamps && !spec.generated;
  Column column{.name = spec.name, .nullable = spec.nullable.value_or(!is_old_timestamp) && !spec.bounds_period};
  if (std::optional<std::string> type = plain_type(spec, context.flavor)) {
    column.type = std::move(*type);
    set_collation(column, "");
    return column;
  }
  const std::string own = collation_of(spec, collation, context);
  column.type = string_type(spec, charset_of(own), context) + (spec.compressed ? " /*M!100301 COMPRESSED*/" : "");
  set_collation(column, own);
  return column;
}

Column converted(Column column, const std::string& collation) {
  if (column.charset.empty() || column.charset == "binary") return column;
  const std::string_view charset = charset_of(collation);
  const bool is_binary = charset == "binary";
  const std::string word(word_of(column.type));
  // The servers keep the bytes of labels, and read them in the new character set.
  const auto is_wide = [](std::string_view name) {
    return name == "ucs2" || name.starts_with("utf16") || name == "utf32";
  };
  const bool reads_alike = charset == column.charset || (column.charset.starts_with("utf8") && charset == "utf8mb4") ||
                           (is_ascii(column.type) && !is_wide(charset) && !is_wide(column.charset));
  if ((word == "enum" || word == "set") && !reads_alike) throw CannotFollow("a conversion of labels");
  const std::uint64_t bytes = capacity(column) / character_width(column.charset) * character_width(charset);
  if (is_large_object(column)) {
    column.type.replace(0, word.size(), object_type(bytes, is_binary));
  } else if (bytes > object_sizes[1].bytes) {
    throw CannotFollow("a conversion that makes a VARCHAR too long");  // Some servers choose a TEXT that cuts values.
  } else if (is_binary && word.ends_with("char")) {
    column.type.replace(word.size() - 4, 4, "binary");
  }
  set_collation(column, collation);
  return column;
}

std::string type_with_labels(std::string_view word, const std::vector<std::string>& labels) {
  const auto quoted = [](const std::string& label) {
    std::string text;
    for (const char c : enclosed(label, '\'', "'\\")) {
      const std::size_t control = std::string_view("\0\n\r", 3).find(c);
      text += control == std::string_view::npos ? std::string(1, c) : std::string{'\\', "0nr"[control]};
    }
    return text;
  };
  return fmt::format("{}({})", word, join_each(labels, ",", quoted));
}

std::uint64_t capacity(const Column& column) {
  const std::string_view word = word_of(column.type);
  if (!word.ends_with("char") && !word.ends_with("binary")) return object_bytes(word);
  return std::uint64_t{ColumnType::parse(column.type).length} * character_width(column.charset);
}

bool is_large_object(const Column& column) { return object_bytes(word_of(column.type)) != 0; }

}  // namespace tailrace::mysql::ddl
