#include "sql/mysql/column_type.h"

#include <map>

#include "core/text.h"

namespace tailrace::mysql {
namespace {

using Base = ColumnType::Base;

Base base_named(std::string_view name) {
  static const std::map<std::string_view, Base> bases = {
      {"year", Base::year},        {"bit", Base::bit},           {"decimal", Base::decimal},
      {"float", Base::float32},    {"double", Base::float64},    {"date", Base::date},
      {"time", Base::time},        {"datetime", Base::datetime}, {"timestamp", Base::timestamp},
      {"char", Base::fixed_text},  {"varchar", Base::text},      {"binary", Base::fixed_binary},
      {"varbinary", Base::binary}, {"enum", Base::enumeration},  {"set", Base::set},
      {"json", Base::json},        {"vector", Base::vector},     {"uuid", Base::uuid},
      {"inet4", Base::inet4},      {"inet6", Base::inet6}};
  if (const auto found = bases.find(name); found != bases.end()) return found->second;
  if (name.starts_with("geom") || name.ends_with("point") || name.ends_with("linestring") ||
      name.ends_with("polygon")) {
    return Base::geometry;
  }
  if (name.ends_with("int")) return Base::integer;
  if (name.ends_with("text")) return Base::text;
  return name.ends_with("blob") ? Base::binary : Base::unknown;
}

unsigned integer_bytes(std::string_view name) {
  static const std::map<std::string_view, unsigned> sizes = {
      {"tinyint", 1}, {"smallint", 2}, {"mediumint", 3}, {"bigint", 8}};
  const auto found = sizes.find(name);
  return found == sizes.end() ? 4 : found->second;
}

char unescape(char c) {
  switch (c) {
    case '0': return '\0';
    case 'n': return '\n';
    case 'r': return '\r';
    default: return c;
  }
}

// 'a','it''s',x'ff') and so on. A list that the catalog has cut short gives the labels that are whole.
std::vector<std::string> parse_labels(std::string_view text) {
  std::vector<std::string> labels;
  for (std::size_t i = 0; i < text.size() && text[i] != ')'; ++i) {
    if (text[i] != '\'') continue;
    const bool hexadecimal = i > 0 && text[i - 1] == 'x';
    std::string label;
    for (++i; i < text.size(); ++i) {
      if (text[i] == '\'' && !text.substr(i).starts_with("''")) break;
      const bool escaped = (text[i] == '\\' || text[i] == '\'') && i + 1 < text.size();
      label += escaped ? unescape(text[++i]) : text[i];
    }
    if (i < text.size()) labels.push_back(hexadecimal ? to_valid_utf8(from_hex(label).value_or("?")) : label);
  }
  return labels;
}

}  // namespace

ColumnType ColumnType::parse(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of("( "));
  const std::string_view rest = text.substr(name.size());
  ColumnType type{.base = base_named(name)};
  if (type.base == Base::enumeration || type.base == Base::set) {
    type.labels = parse_labels(rest);
    return type;
  }
  type.is_unsigned = contains(rest, "unsigned");
  if (type.base == Base::integer) {
    type.length = integer_bytes(name);
  } else if (rest.starts_with('(')) {
    const std::vector<std::string_view> numbers = split(rest.substr(1, rest.find(')') - 1), ',');
    type.length = parse_number<unsigned>(numbers.front()).value_or(0);
    if (numbers.size() > 1) type.scale = parse_number<unsigned>(numbers[1]).value_or(0);
  }
  return type;
}

Kind ColumnType::kind() const {
  switch (base) {
    case Base::integer:
    case Base::year:
    case Base::bit: return Kind::integer;
    case Base::decimal: return Kind::decimal;
    case Base::float32:
    case Base::float64: return Kind::floating;
    case Base::date: return Kind::date;
    case Base::time: return Kind::time;
    case Base::datetime: return Kind::datetime;
    case Base::timestamp: return Kind::timestamp;
    case Base::fixed_binary:
    case Base::binary:
    case Base::geometry: return Kind::binary;
    case Base::json: return Kind::json;
    case Base::vector: return Kind::vector;
    default: return Kind::text;
  }
}

std::string as_catalog_shows(std::string_view label) {
  std::string shown;
  for (std::size_t i = 0; i < label.size(); ++i) {
    const bool beyond = static_cast<unsigned char>(label[i]) >= 0xF0;
    shown += beyond ? '?' : label[i];
    if (beyond) i += 3;
  }
  return shown;
}

}  // namespace tailrace::mysql
