#include "sql/mysql/table_scan.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/packing.h"
#include "core/text.h"

namespace tailrace::mysql {
namespace {

using Base = ColumnType::Base;

template <typename Number>
Number number_in(std::string_view field) {
  const auto number = parse_number<Number>(field);
  if (!number)
    throw Error(ErrorKind::transient, "a column gave something other than the number that its type promises");
  return *number;
}

std::uint64_t bits_in(std::string_view field) {
  std::uint64_t bits = 0;
  for (const char c : field) bits = bits << 8U | static_cast<unsigned char>(c);
  return bits;
}

// ZEROFILL is a matter of display, not of the value.
std::string_view without_zerofill(std::string_view decimal) {
  while (decimal.size() > 1 && decimal[0] == '0' && decimal[1] != '.') decimal.remove_prefix(1);
  return decimal;
}

Value iso_datetime(std::string_view field, bool utc, Arena& arena) {
  char* const start = arena.reserve(field.size() + 1);
  char* end = std::ranges::replace_copy(field, start, ' ', 'T').out;
  if (utc) *end++ = 'Z';
  return Value::plain_text(arena.keep(end));
}

// MySQL 5.7 prints two control characters raw, which is not JSON.
Value valid_json(std::string_view field, Arena& arena) {
  if (std::ranges::none_of(field, [](char c) { return c == '\n' || c == '\x1f'; }))
    return Value::text(arena.copy(field));
  std::string escaped;
  for (const char c : field) {
    if (c == '\n' || c == '\x1f') {
      escaped += c == '\n' ? "\\n" : "\\u001f";
    } else {
      escaped += c;
    }
  }
  return Value::text(arena.copy(escaped));
}

bool has_labels(const ColumnType& type) { return type.base == Base::enumeration || type.base == Base::set; }

}  // namespace

std::string literal_of(const Value& value, const Column& column) {
  switch (value.type()) {
    case Value::Type::int64: return std::to_string(value.as_int64());
    case Value::Type::uint64: return std::to_string(value.as_uint64());
    case Value::Type::float32: return fmt::format("{:.17e}", static_cast<double>(value.as_float32()));
    case Value::Type::float64: return fmt::format("{:.17e}", value.as_float64());
    case Value::Type::bytes:
    case Value::Type::vector: return fmt::format("x'{}'", to_hex(value.as_string()));
    case Value::Type::text: break;
    default: return "NULL";
  }
  std::string text(value.as_string());
  // As a string it would be compared as a double.
  if (column.kind == Kind::decimal && text.find_first_not_of("-.0123456789") == std::string::npos) return text;
  if (column.kind == Kind::datetime || column.kind == Kind::timestamp) {
    std::ranges::replace(text, 'T', ' ');
    std::erase(text, 'Z');
  }
  if (column.charset.empty() || column.charset == "binary" || column.collation.empty()) return quote_text(text);
  return fmt::format("CONVERT(_utf8mb4 x'{}' USING {}) COLLATE {}", to_hex(text), quote_name(column.charset),
                     quote_name(column.collation));
}

Value to_value(std::string_view field, const ColumnType& type, Charset& charset, Arena& arena) {
  switch (type.base) {
    case Base::integer:
      return type.is_unsigned ? Value::uint64(number_in<std::uint64_t>(field))
                              : Value::int64(number_in<std::int64_t>(field));
    case Base::year: return Value::uint64(number_in<std::uint64_t>(field));
    case Base::bit: return Value::uint64(bits_in(field));
    case Base::float32: return Value::float32(static_cast<float>(number_in<double>(field)));
    case Base::float64: return Value::float64(number_in<double>(field));
    case Base::decimal: return Value::plain_text(arena.copy(without_zerofill(field)));
    case Base::date:
    case Base::time: return Value::plain_text(arena.copy(field));
    case Base::datetime:
    case Base::timestamp: return iso_datetime(field, type.base == Base::timestamp, arena);
    case Base::fixed_binary:
    case Base::binary:
    case Base::geometry: return Value::bytes(arena.copy(field));
    case Base::vector: return Value::vector(arena.copy(field));
    case Base::json: return valid_json(field, arena);
    default: {
      const std::string_view text = charset.to_utf8(field, arena);
      return Value::text(text.data() == field.data() ? arena.copy(text) : text);
    }
  }
}

ColumnType known_type(const TableName& table, const Column& column) {
  ColumnType type = ColumnType::parse(column.type);
  if (type.base != Base::unknown) return type;
  throw Error(ErrorKind::unfit,
              fmt::format(R"(column "{}" of {} has the type {}, which tailrace does not know)", column.name,
                          table.text(), column.type),
              {"leave the column out with exclude_columns"});
}

TableScan::TableScan(ProjectionPtr shown, Charsets& charsets) : shown_(std::move(shown)) {
  const Table& table = shown_->table;
  std::vector<std::string> selected;
  for (const Column& column : table.columns) {
    const Field& field = fields_.emplace_back(Field{known_type(table.name, column), &charsets[column.charset]});
    // SELECT rounds a FLOAT to six digits. Multiplying, unlike adding, keeps the sign of zero.
    selected.push_back(quote_name(column.name) + (field.type.kind() == Kind::floating ? " * 1e0" : ""));
  }
  for (const KeyPart& part : table.key) {
    // Labels are ordered by their numbers.
    const bool by_number = has_labels(fields_[part.column].type);
    key_fields_.push_back(by_number ? selected.size() : part.column);
    if (by_number) selected.push_back(fmt::format("CAST({} AS UNSIGNED)", selected[part.column]));
  }
  select_ = fmt::format("SELECT {} FROM {}", join(selected, ", "), quote_name(table.name));
}

// A key over prefixes has to be sorted, and by default a sort looks at the first kilobyte only.
std::string_view TableScan::session_settings() { return "SET max_sort_length = 65536, sort_buffer_size = 16777216"; }

std::string TableScan::select_chunk(std::string_view after, std::size_t limit) const {
  return select_chunk(after, limit, "", shown_->table.key_index == "PRIMARY" ? "PRIMARY" : "");
}

std::string TableScan::select_chunk(std::string_view after, std::size_t limit, std::string_view condition,
                                    std::string_view index) const {
  const Table& table = shown_->table;
  const std::vector<std::string_view> literals = split(after, ';');
  // a > x OR (a = x AND b > y), because with (a, b) > (x, y) the server reads from the start of a = x.
  std::vector<std::string> alternatives;
  std::vector<std::string> order;
  std::string equal_so_far;
  for (std::size_t i = 0; i < table.key.size(); ++i) {
    const KeyPart& part = table.key[i];
    order.push_back(quote_name(table.columns[part.column].name) + (part.descending ? " DESC" : ""));
    if (after.empty()) continue;
    alternatives.push_back("(" + equal_so_far + compare(part, false, literals.at(i)) + ")");
    equal_so_far += compare(part, true, literals.at(i)) + " AND ";
  }
  std::vector<std::string> conditions;
  if (!condition.empty()) conditions.emplace_back(condition);
  if (!after.empty()) conditions.push_back("(" + join(alternatives, " OR ") + ")");
  return fmt::format("{}{}{} ORDER BY {} LIMIT {}", select_,
                     index.empty() ? "" : " FORCE INDEX (" + quote_name(index) + ")",
                     conditions.empty() ? "" : " WHERE " + join(conditions, " AND "), join(order, ", "), limit);
}

std::string TableScan::select_keys(std::span<const std::string> keys) const {
  const Table& table = shown_->table;
  const auto has_key = [&](const std::string& key) {
    Unpacker values(key);
    return join_each(table.key, " AND ", [&](const KeyPart& part) {
      const Column& column = table.columns[part.column];
      return quote_name(column.name) + " = " + literal_of(values.value(), column);
    });
  };
  return fmt::format("{} WHERE {}", select_, join_each(keys, " OR ", has_key));
}

std::string TableScan::compare(const KeyPart& part, bool equal, std::string_view literal) const {
  const Column& column = shown_->table.columns[part.column];
  const ColumnType& type = fields_[part.column].type;
  std::string name = quote_name(column.name);
  // The catalog may list too few labels of a binary column.
  if (type.base == Base::enumeration && !equal && column.charset != "binary") {
    // An index on an ENUM serves only equality.
    std::string members = "NULL";
    const auto last = number_in<std::size_t>(literal);
    for (std::size_t member = 0; member <= type.labels.size(); ++member) {
      if (part.descending ? member < last : member > last) members += fmt::format(",{}", member);
    }
    return fmt::format("{} IN ({})", name, members);
  }
  // Compared as it is, a SET would go through a double.
  if (type.base == Base::set) name = fmt::format("CAST({} AS UNSIGNED)", name);
  const char* const beyond = part.descending ? "<" : ">";
  return fmt::format("{} {} {}", name, equal ? "=" : beyond, literal);
}

const Value* TableScan::decode(std::span<const std::string_view> row, Arena& arena) const {
  auto* const values = arena.allocate<Value>(fields_.size());
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    values[i] =
        row[i].data() == nullptr ? Value::null() : to_value(row[i], fields_[i].type, *fields_[i].charset, arena);
  }
  return values;
}

void TableScan::copy_key_fields(std::span<const std::string_view> row, std::vector<std::string>& fields) const {
  fields.resize(key_fields_.size());
  for (std::size_t i = 0; i < fields.size(); ++i) fields[i] = row[key_fields_[i]];
}

std::string TableScan::resume_key(std::span<const std::string> fields) const {
  std::vector<std::string> literals;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Column& column = shown_->table.columns[shown_->table.key[i].column];
    const ColumnType& type = fields_[shown_->table.key[i].column].type;
    const std::string& field = fields[i];
    if (type.base == Base::bit) {
      literals.push_back(std::to_string(bits_in(field)));
    } else if (column.kind == Kind::floating) {
      literals.push_back(fmt::format("{:.17e}", number_in<double>(field)));
    } else if (column.kind == Kind::integer || column.kind == Kind::decimal || has_labels(type)) {
      literals.emplace_back(without_zerofill(field));
    } else if (type.base == Base::fixed_text || type.base == Base::text) {
      // The stored bytes, since the way through UTF-8 and back may lead to another character.
      literals.push_back(
          fmt::format("_{} x'{}' COLLATE {}", column.charset, to_hex(field), quote_name(column.collation)));
    } else if (column.kind == Kind::binary || column.kind == Kind::vector) {
      literals.push_back(fmt::format("x'{}'", to_hex(field)));
    } else {
      literals.push_back(quote_text(field));
    }
  }
  return join(literals, ";");
}

}  // namespace tailrace::mysql
