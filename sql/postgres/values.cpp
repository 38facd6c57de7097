#include "sql/postgres/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "sql/postgres/session.h"

namespace tailrace::postgres {
namespace {

// from_chars reads "NaN" and "Infinity" too.
template <typename Number>
std::optional<Value> number_as(std::string_view text, Value (*make)(Number)) {
  const std::optional<Number> number = parse_number<Number>(text);
  return number ? std::optional(make(*number)) : std::nullopt;
}

// Infinite times, those before Christ and years of five digits stay as they are.
Value iso_timestamp(std::string_view text, bool utc, Arena& arena) {
  const std::string_view local = utc && text.ends_with("+00") ? text.substr(0, text.size() - 3) : text;
  if (local.size() < 19 || local[10] != ' ' || local.find_first_not_of("0123456789-:. ") != std::string_view::npos) {
    return Value::text(arena.copy(text));
  }
  char* const start = arena.reserve(local.size() + 1);
  char* end = std::ranges::replace_copy(local, start, ' ', 'T').out;
  if (utc) *end++ = 'Z';
  return Value::plain_text(arena.keep(end));
}

// The server prints only lower-case digits, of which the letters have bit 6 set.
std::optional<Value> bytes_of(std::string_view text, Arena& arena) {
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return std::nullopt;
  const auto digit = [&](std::size_t at) { return (text[at] & 0xF) + (9 * ((text[at] >> 6) & 1)); };
  char* end = arena.reserve(text.size() / 2);
  for (std::size_t i = 2; i < text.size(); i += 2) *end++ = static_cast<char>((digit(i) << 4) | digit(i + 1));
  return Value::bytes(arena.keep(end));
}

// Takes a quoted field off the front, in which quotes and backslashes are doubled.
bool take_quoted(std::string_view& text, std::string& field) {
  field.clear();
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] == '"' && text[i + 1] != '"') {
      text.remove_prefix(i + 1);
      return true;
    }
    field += text[text[i] == '"' || text[i] == '\\' ? ++i : i];
  }
  return false;
}

std::optional<Value> take_value(std::string_view& text, const Column& column, std::string& scratch, Arena& arena) {
  if (text.starts_with('"')) return take_quoted(text, scratch) ? to_value(scratch, column, arena) : std::nullopt;
  const std::string_view field = text.substr(0, text.find_first_of(",)"));
  text.remove_prefix(field.size());
  if (field.empty()) return Value::null();
  return field == "\\" ? Value() : to_value(field, column, arena);
}

}  // namespace

Kind kind_of(std::string_view type) {
  static const std::map<std::string_view, Kind> kinds = {
      {"int2", Kind::integer},       {"int4", Kind::integer},
      {"int8", Kind::integer},       {"numeric", Kind::decimal},
      {"float4", Kind::floating},    {"float8", Kind::floating},
      {"bool", Kind::boolean},       {"json", Kind::json},
      {"jsonb", Kind::json},         {"bytea", Kind::binary},
      {"date", Kind::date},          {"time", Kind::time},
      {"timestamp", Kind::datetime}, {"timestamptz", Kind::timestamp}};
  const auto found = kinds.find(type);
  return found == kinds.end() ? Kind::text : found->second;
}

std::optional<Value> to_value(std::string_view text, const Column& column, Arena& arena) {
  switch (column.kind) {
    case Kind::integer: return number_as(text, Value::int64);
    case Kind::floating:
      return column.type == "real" ? number_as(text, Value::float32) : number_as(text, Value::float64);
    case Kind::boolean: return text == "t" || text == "f" ? std::optional(Value::boolean(text == "t")) : std::nullopt;
    case Kind::datetime:
    case Kind::timestamp: return iso_timestamp(text, column.kind == Kind::timestamp, arena);
    case Kind::binary: return bytes_of(text, arena);
    default: return Value::text(arena.copy(text));
  }
}

const Value* to_row(std::string_view text, const Table& table, Arena& arena) {
  auto* const values = arena.allocate<Value>(table.columns.size());
  std::string scratch;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (!text.starts_with(i == 0 ? '(' : ',')) return nullptr;
    text.remove_prefix(1);
    const std::optional<Value> value = take_value(text, table.columns[i], scratch, arena);
    if (!value) return nullptr;
    values[i] = *value;
  }
  return text == ")" ? values : nullptr;
}

std::string literal_of(const Value& value) {
  switch (value.type()) {
    case Value::Type::boolean: return value.as_boolean() ? "true" : "false";
    case Value::Type::int64: return std::to_string(value.as_int64());
    case Value::Type::float32: return fmt::format("'{}'", value.as_float32());
    case Value::Type::float64: return fmt::format("'{}'", value.as_float64());
    case Value::Type::text: return quote_text(value.as_string());
    case Value::Type::bytes: return quote_text("\\x" + to_hex(value.as_string()));
    default: return "NULL";
  }
}

}  // namespace tailrace::postgres
