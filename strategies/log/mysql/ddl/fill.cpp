#include "strategies/log/mysql/ddl/fill.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "sql/mysql/table_scan.h"
#include "strategies/log/mysql/ddl/column_types.h"
#include "strategies/log/mysql/labels.h"

namespace tailrace::mysql::ddl {
namespace {

using Field = std::optional<std::string>;

constexpr std::string_view zero_datetime = "0000-00-00 00:00:00";

// `fraction` with exactly `digits` digits after its point, if that takes no rounding.
Field at_scale(std::string_view fraction, std::size_t digits) {
  if (!is_digits(fraction) || fraction.find_first_not_of('0', digits) != std::string_view::npos) return std::nullopt;
  std::string text(fraction);
  text.resize(digits, '0');
  return digits == 0 ? text : "." + text;
}

// The parts before and after the point.
std::pair<std::string_view, std::string_view> at_point(std::string_view text) {
  const std::size_t point = text.find('.');
  return {text.substr(0, point), point == std::string_view::npos ? "" : text.substr(point + 1)};
}

Field exact_number(const Literal& literal, std::size_t scale) {
  if (literal.type == Literal::Type::bytes || literal.text.empty()) return std::nullopt;
  const bool is_negative = literal.text.starts_with('-');
  auto [whole, fraction] = at_point(std::string_view(literal.text).substr(is_negative ? 1 : 0));
  whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
  const Field rest = at_scale(fraction, scale);
  if (!is_digits(whole) || !rest) return std::nullopt;
  const std::string text = std::string(whole.empty() ? "0" : whole) + *rest;
  return (is_negative && text.find_first_not_of("0.") != std::string::npos ? "-" : "") + text;
}

Field integer_field(const Literal& literal, const ColumnType& type) {
  Field text = exact_number(literal, 0);
  if (!text) return text;
  if (type.base == ColumnType::Base::year)
    return text->size() == 4 || (literal.type == Literal::Type::number && *text == "0") ? text : std::nullopt;
  const bool fits =
      type.is_unsigned ? parse_number<std::uint64_t>(*text).has_value() : parse_number<std::int64_t>(*text).has_value();
  return fits ? text : std::nullopt;
}

Field bit_field(const Literal& literal) {
  if (literal.type == Literal::Type::bytes) return literal.text;
  const auto number = literal.type == Literal::Type::number ? parse_number<std::uint64_t>(literal.text) : std::nullopt;
  return number ? from_hex(fmt::format("{:016x}", *number)) : std::nullopt;
}

Field float_field(const Literal& literal, const ColumnType& type) {
  const auto number = literal.type == Literal::Type::bytes ? std::nullopt : parse_number<double>(literal.text);
  // A declared scale rounds, and a zero may lose its sign.
  if (!number || (type.length > 0 && std::trunc(*number) != *number) || (*number == 0 && std::signbit(*number)))
    return std::nullopt;
  return literal.text;
}

// `text` has digits wherever `pattern` has zeros, and its other characters.
bool is_like(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](char c, char p) { return p == '0' ? c >= '0' && c <= '9' : c == p; });
}

Field temporal_field(const Literal& literal, const ColumnType& type) {
  using Base = ColumnType::Base;
  std::string_view pattern = zero_datetime;
  if (type.base == Base::date) pattern = pattern.substr(0, 10);
  if (type.base == Base::time) pattern = pattern.substr(11);
  const auto [given, fraction] = at_point(literal.text);
  std::string whole(literal.type == Literal::Type::number && literal.text == "0" ? pattern : given);
  if (pattern == zero_datetime && whole.size() == 10) whole += zero_datetime.substr(10);
  const Field rest = at_scale(fraction, type.length);
  return rest && is_like(whole, pattern) ? Field(whole + *rest) : std::nullopt;
}

Field shifted(std::string_view time, bool to_utc, const Context& context) {
  const auto [whole, fraction] = at_point(time);
  if (whole == zero_datetime) return std::string(time);
  const Field moved = context.shift ? context.shift(whole, to_utc) : std::nullopt;
  return moved ? Field(*moved + std::string(time.substr(whole.size()))) : std::nullopt;
}

Field now_field(const Literal& literal, const ColumnType& type, const Context& context) {
  const bool is_utc = type.base == ColumnType::Base::timestamp;
  // The servers disagree on a clock with other digits than the column.
  if ((!is_utc && type.base != ColumnType::Base::datetime) || context.now_us == 0 ||
      parse_number<unsigned>(literal.text).value_or(0) != type.length)
    return std::nullopt;
  constexpr std::int64_t micros = 1'000'000;
  const std::string text = fmt::format("{:%F %T}.{:06}", fmt::gmtime(static_cast<std::time_t>(context.now_us / micros)),
                                       context.now_us % micros)
                               .substr(0, zero_datetime.size() + (type.length == 0 ? 0 : 1 + type.length));
  return is_utc ? text : shifted(text, false, context);
}

Field string_field(const Literal& literal, const ColumnType& type, const Column& column, const Context& context) {
  using Base = ColumnType::Base;
  std::string text = literal.text;
  const bool is_binary = column.kind == Kind::binary;
  if (literal.type == Literal::Type::number && exact_number(literal, 0) != text) return std::nullopt;
  if (!is_ascii(text) &&
      (is_binary != (literal.type == Literal::Type::bytes) || (contains(text, "\xEF\xBF\xBD") && !is_binary)))
    return std::nullopt;
  if (!is_binary && as_catalog_shows(text) != text && !context.sends_all_unicode) return std::nullopt;
  if (literal.type == Literal::Type::bytes &&
      (column.charset.starts_with("utf16") || column.charset == "utf32" || column.charset == "ucs2"))
    return std::nullopt;
  if (type.base == Base::fixed_binary) text.resize(type.length, '\0');
  if (type.base == Base::fixed_text) text.erase(text.find_last_not_of(' ') + 1);
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0U) != 0x80; };
  // Spaces at the end that do not fit are dropped.
  if (!is_binary && type.length > 0 && std::ranges::count_if(text, starts_character) > type.length) return std::nullopt;
  return text;
}

Field label_field(const Literal& literal, const ColumnType& type) {
  if (literal.type != Literal::Type::string) return std::nullopt;
  const bool is_set = type.base == ColumnType::Base::set;
  if (is_set && literal.text.empty()) return "";
  std::vector<std::string_view> wanted =
      is_set ? split(literal.text, ',') : std::vector<std::string_view>{literal.text};
  std::vector<std::string> members;
  for (const std::string& label : type.labels) {
    if (std::erase(wanted, label) > 0) members.push_back(label);
  }
  return wanted.empty() && !(is_set && members.front().empty()) ? Field(join(members, ",")) : std::nullopt;
}

Field field_of(const Literal& literal, const Column& column, const Context& context) {
  using Base = ColumnType::Base;
  const ColumnType type = ColumnType::parse(column.type);
  if (literal.type == Literal::Type::expression) return std::nullopt;
  if (literal.type == Literal::Type::now) return now_field(literal, type, context);
  switch (type.base) {
    case Base::integer:
    case Base::year: return integer_field(literal, type);
    case Base::bit: return bit_field(literal);
    case Base::decimal: return exact_number(literal, type.scale);
    case Base::float32:
    case Base::float64: return float_field(literal, type);
    case Base::date:
    case Base::time:
    case Base::datetime: return temporal_field(literal, type);
    case Base::timestamp: {
      const Field local = temporal_field(literal, type);
      return local ? shifted(*local, true, context) : local;
    }
    case Base::fixed_text:
    case Base::text:
    case Base::fixed_binary:
    case Base::binary: return string_field(literal, type, column, context);
    case Base::enumeration:
    case Base::set: return label_field(literal, type);
    case Base::json: return literal.text == "{}" || literal.text == "[]" ? Field(literal.text) : std::nullopt;
    default: return std::nullopt;
  }
}

// What a column without NULL and without a default takes.
Literal zero_of(const ColumnSpec& spec, const Column& column, const Context& context) {
  // By the old rules, it depends on the columns before it and on the server.
  if (column.kind == Kind::timestamp && (!context.explicit_timestamps || spec.has_on_update)) return {};
  if (column.kind == Kind::datetime && spec.has_on_update) return {};
  if (spec.type == "enum") return {.type = Literal::Type::string, .text = ColumnType::parse(column.type).labels.at(0)};
  if (column.kind == Kind::text || column.kind == Kind::binary) return {.type = Literal::Type::string};
  return {.type = Literal::Type::number, .text = "0"};
}

}  // namespace

std::optional<Fill> fill_of(const ColumnSpec& spec, const Column& column, const Context& context) {
  if (spec.generated || spec.auto_increment) return std::nullopt;
  // Outside strict mode MySQL accepts a bare default for a long value, and ignores it.
  const bool takes_bare = context.flavor.is_mariadb || (!is_large_object(column) && column.kind != Kind::json);
  const bool has_default =
      spec.default_value && spec.default_value->type != Literal::Type::null &&
      (takes_bare || spec.default_value->in_brackets || spec.default_value->type == Literal::Type::expression);
  if (!has_default && column.nullable) return Fill{.is_null = true};
  Field field = field_of(has_default ? *spec.default_value : zero_of(spec, column, context), column, context);
  return field ? std::optional(Fill{.field = std::move(*field)}) : std::nullopt;
}

Value value_of(const Fill& fill, const Column& column, Arena& arena) {
  if (fill.is_null) return Value::null();
  Charset utf8("utf8mb4", nullptr);
  return to_value(fill.field, ColumnType::parse(column.type), utf8, arena);
}

}  // namespace tailrace::mysql::ddl
