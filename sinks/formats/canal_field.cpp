#include "sinks/formats/canal_field.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/text.h"
#include "sinks/formats/spelling.h"
#include "sinks/formats/times.h"
#include "sql/mysql/column_type.h"

namespace tailrace::formats {
namespace {

namespace jdbc {
constexpr int bit = -7;
constexpr int tinyint = -6;
constexpr int bigint = -5;
constexpr int fixed_char = 1;
constexpr int decimal = 3;
constexpr int integer = 4;
constexpr int smallint = 5;
constexpr int real = 7;
constexpr int double_precision = 8;
constexpr int varchar = 12;
constexpr int date = 91;
constexpr int time = 92;
constexpr int timestamp = 93;
constexpr int other = 1111;
constexpr int blob = 2004;
constexpr int clob = 2005;
}  // namespace jdbc

std::string nearest_mysql_type(const SourceType& type) {
  using Is = SourceType::Is;
  switch (type.is) {
    case Is::integer:
      if (type.length == 2) return "smallint";
      return type.length == 4 ? "int" : "bigint";
    case Is::boolean: return "tinyint(1)";
    case Is::floating: return type.length == 4 ? "float" : "double";
    case Is::decimal: return type.scale ? fmt::format("decimal({},{})", type.length, *type.scale) : "decimal";
    case Is::time:
    case Is::datetime:
    case Is::timestamp: return fmt::format("{}({})", kind_name(type.kind), type.length);
    case Is::date: return "date";
    case Is::json: return "json";
    case Is::binary: return "longblob";
    default: return "longtext";
  }
}

// An unsigned value whose top bit is set takes the next wider type.
int integer_code(const SourceType& type, const Value& value) {
  const bool is_wider = type.is_unsigned && value.as_uint64() >> ((8 * type.length) - 1) != 0;
  switch (type.length) {
    case 1: return is_wider ? jdbc::smallint : jdbc::tinyint;
    case 2: return is_wider ? jdbc::integer : jdbc::smallint;
    case 3: return jdbc::integer;
    case 4: return is_wider ? jdbc::bigint : jdbc::integer;
    default: return is_wider ? jdbc::decimal : jdbc::bigint;
  }
}

// As Java's toString() has it: 1.0, 0.001, 1.0E7.
template <typename Float>
std::string java_number(Float number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  std::array<char, 32> shortest{};
  const std::string_view text(shortest.data(), std::to_chars(shortest.data(), shortest.data() + shortest.size(),
                                                             std::abs(number), std::chars_format::scientific)
                                                   .ptr);
  const std::size_t e = text.find('e');
  const int exponent = parse_number<int>(text.substr(e + (text[e + 1] == '+' ? 2 : 1))).value_or(0);
  std::string digits(text.substr(0, e));
  std::erase(digits, '.');
  const bool is_plain = exponent >= -3 && exponent < 7;
  if (is_plain && exponent < 0) digits.insert(0, static_cast<std::size_t>(-exponent), '0');
  const std::size_t point = is_plain && exponent > 0 ? static_cast<std::size_t>(exponent) + 1 : 1;
  digits.resize(std::max(digits.size(), point + 1), '0');
  digits.insert(point, ".");
  return (std::signbit(number) ? "-" : "") + digits + (is_plain ? "" : fmt::format("E{}", exponent));
}

// Canal reads the fraction in groups of nine digits, and drops a shorter last one that is all zeros.
std::string canal_decimal(std::string_view text) {
  const std::size_t point = text.find('.');
  if (point == std::string_view::npos) return std::string(text);
  const std::size_t end = text.size() - ((text.size() - point - 1) % 9);
  if (text.find_first_not_of('0', end) == std::string_view::npos) text = text.substr(0, std::max(end, point + 2));
  return std::string(text);
}

// Each byte is a character.
std::string from_latin1(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x80) text += static_cast<char>(0xC0U | byte >> 6U);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBFU : byte);
  }
  return text;
}

std::string in_zone(std::string_view text, const cctz::time_zone& zone) {
  if (!text.ends_with('Z') || is_zero_date(text)) return sql_time(text);
  Moment moment = Moment::parse(text);
  moment.time = cctz::convert(cctz::convert(moment.time, cctz::utc_time_zone()), zone);
  const std::size_t point = text.find('.');
  return sql_time(moment.iso(point == std::string_view::npos ? 0 : static_cast<unsigned>(text.size() - point - 2)));
}

std::string plain_text(const Value& value) {
  switch (value.type()) {
    case Value::Type::boolean: return value.as_boolean() ? "1" : "0";
    case Value::Type::float32: return java_number(value.as_float32());
    case Value::Type::float64: return java_number(value.as_float64());
    case Value::Type::text: return std::string(value.as_string());
    case Value::Type::bytes: return from_latin1(value.as_string());
    default: break;
  }
  Buffer text;
  json::append_value(text, value);
  return std::string(text.view());
}

}  // namespace

CanalField::CanalField(const Column& column, Database database)
    : type_(SourceType::of(column, database)), is_mysql_(database == Database::mysql) {
  if (type_.is_array) type_ = {};
  mysql_type_ = is_mysql_ ? column.type : nearest_mysql_type(type_);
}

std::string_view CanalField::mysql_type(const Value& value) const {
  if (type_.is != SourceType::Is::any) return mysql_type_;
  switch (value.type()) {
    case Value::Type::int64: return "bigint";
    case Value::Type::float64: return "double";
    case Value::Type::bytes: return "longblob";
    default: return mysql_type_;
  }
}

int CanalField::sql_type(const Value& value) const {
  using Is = SourceType::Is;
  switch (type_.is) {
    case Is::integer: return integer_code(type_, value);
    case Is::boolean: return jdbc::tinyint;
    case Is::bits: return jdbc::bit;
    case Is::floating: return type_.length == 4 ? jdbc::real : jdbc::double_precision;
    case Is::decimal: return jdbc::decimal;
    case Is::date: return jdbc::date;
    case Is::time: return jdbc::time;
    case Is::datetime:
    case Is::timestamp: return jdbc::timestamp;
    case Is::year: return jdbc::varchar;
    case Is::enumeration: return jdbc::integer;
    case Is::set: return value.is_null() ? jdbc::blob : jdbc::bit;
    case Is::json: return value.is_null() ? jdbc::other : jdbc::varchar;
    case Is::binary:
    case Is::geometry:
    case Is::point: return jdbc::blob;
    default: break;
  }
  if (value.type() == Value::Type::int64) return jdbc::bigint;
  if (value.type() == Value::Type::float64) return jdbc::double_precision;
  if (value.type() == Value::Type::bytes) return jdbc::blob;
  if (mysql_type_.ends_with("text")) return jdbc::clob;
  return type_.name == "char" ? jdbc::fixed_char : jdbc::varchar;
}

std::size_t CanalField::index_of(std::string_view label) const {
  const std::vector<std::string>& labels = type_.labels;
  const std::string wanted =
      std::ranges::count(labels, label) > 0 ? std::string(label) : mysql::as_catalog_shows(label);
  if (std::ranges::count(labels, wanted) != 1) throw Unspellable("a label whose number the catalog does not tell");
  return static_cast<std::size_t>(std::ranges::find(labels, wanted) - labels.begin());
}

std::string CanalField::text(const Value& value, const cctz::time_zone& zone) const {
  using Is = SourceType::Is;
  switch (type_.is) {
    case Is::year: return fmt::format("{:04}", value.as_uint64());
    case Is::decimal: return is_mysql_ ? canal_decimal(value.as_string()) : plain_text(value);
    case Is::datetime: return sql_time(value.as_string());
    case Is::timestamp: return in_zone(value.as_string(), zone);
    case Is::enumeration:
      if (value.as_string().empty() && std::ranges::count(type_.labels, "") == 0) return "0";
      return std::to_string(index_of(value.as_string()) + 1);
    case Is::set: {
      if (value.as_string().empty()) return "0";
      std::uint64_t mask = 0;
      for (const std::string_view label : split(value.as_string(), ',')) mask |= std::uint64_t{1} << index_of(label);
      return std::to_string(mask);
    }
    default: return plain_text(value);
  }
}

}  // namespace tailrace::formats
