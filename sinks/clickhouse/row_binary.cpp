#include "sinks/clickhouse/row_binary.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <span>

#include "core/text.h"
#include "sinks/json.h"

namespace tailrace::clickhouse {
namespace {

using Base = Type::Base;
using Is = Value::Type;

bool is_string(const Value& value) { return value.type() == Is::text || value.type() == Is::bytes; }

// As an event spells it, without quotes or base64.
std::string_view text_of(const Value& value, std::string& scratch) {
  if (is_string(value)) return value.as_string();
  scratch.resize(json::most_bytes(value));
  const std::string_view text(scratch.data(), json::write_value(scratch.data(), value));
  return text.starts_with('"') ? text.substr(1, text.size() - 2) : text;
}

// Parts "12.50" into "12" and "5". False if it is anything but digits around a point.
bool split_number(std::string_view text, std::string_view& whole, std::string_view& fraction) {
  whole = text.substr(0, text.find('.'));
  fraction = text.substr(std::min(whole.size() + 1, text.size()));
  fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
  return !whole.empty() && is_digits(whole) && is_digits(fraction);
}

bool take_minus(std::string_view& text) {
  const bool has_it = text.starts_with('-');
  if (has_it) text.remove_prefix(1);
  return has_it;
}

bool put_integer(std::string& out, const Type& type, const Value& value) {
  std::uint64_t bits = value.as_uint64();
  bool is_negative = value.type() == Is::int64 && value.as_int64() < 0;
  if (value.type() > Is::uint64) {
    std::string scratch;
    std::string_view text = text_of(value, scratch);
    is_negative = take_minus(text);
    std::string_view whole;
    std::string_view fraction;
    const auto number = split_number(text, whole, fraction) ? parse_number<std::uint64_t>(whole) : std::nullopt;
    if (!number || !fraction.empty()) return false;
    is_negative &= *number != 0;
    bits = is_negative ? 0 - *number : *number;
  }
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - (8 * type.size) + (type.is_unsigned ? 0 : 1));
  put_fixed(out, bits, type.size);
  return is_negative ? !type.is_unsigned && ~bits <= most : bits <= most;
}

bool put_decimal(std::string& out, const Type& type, std::string_view text) {
  const bool is_negative = take_minus(text);
  std::string_view whole;
  std::string_view fraction;
  if (!split_number(text, whole, fraction)) return false;
  whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
  if (whole.size() > type.size - type.scale || fraction.size() > type.scale) return false;
  std::array<std::uint32_t, 8> all{};
  const std::span limbs(all.data(), decimal_bytes(type) / 4);
  const auto scale_and_add = [&](std::uint64_t factor, std::uint64_t carry) {
    for (std::uint32_t& limb : limbs) {
      carry += limb * factor;
      limb = static_cast<std::uint32_t>(carry);
      carry >>= 32U;
    }
  };
  for (const char digit : whole) scale_and_add(10, static_cast<std::uint64_t>(digit - '0'));
  for (std::size_t i = 0; i < type.scale; ++i)
    scale_and_add(10, i < fraction.size() ? static_cast<std::uint64_t>(fraction[i] - '0') : 0);
  if (is_negative) {
    for (std::uint32_t& limb : limbs) limb = ~limb;
    scale_and_add(1, 1);
  }
  for (const std::uint32_t limb : limbs) put_fixed(out, limb, 4);
  return true;
}

// A value of another kind must read back as it was.
std::optional<double> real_of(const Value& value) {
  if (value.type() == Is::float64) return value.as_float64();
  if (value.type() == Is::float32) return value.as_float32();
  std::string scratch;
  std::string_view text = text_of(value, scratch);
  const std::optional<double> number = parse_number<double>(text);
  if (contains(text, ".")) text = text.substr(0, text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.remove_suffix(1);
  return number && fmt::format("{}", *number) == text ? number : std::nullopt;
}

bool put_real(std::string& out, const Type& type, const Value& value) {
  const std::optional<double> number = real_of(value);
  if (!number) return false;
  if (type.base == Base::float64) {
    put_fixed(out, std::bit_cast<std::uint64_t>(*number), 8);
    return true;
  }
  const auto narrow = static_cast<float>(*number);
  put_fixed(out, std::bit_cast<std::uint32_t>(narrow), 4);
  return std::isnan(*number) || static_cast<double>(narrow) == *number;
}

std::optional<unsigned> number_at(std::string_view text, std::size_t start, std::size_t size) {
  return start + size <= text.size() ? parse_number<unsigned>(text.substr(start, size)) : std::nullopt;
}

// Of the YYYY-MM-DD that the text starts with, since 1970.
std::optional<std::int64_t> days_of(std::string_view text, bool has_all_years) {
  const auto year = number_at(text, 0, 4);
  const auto month = number_at(text, 5, 2);
  const auto day = number_at(text, 8, 2);
  if (!year || !month || !day || text[4] != '-' || text[7] != '-') return std::nullopt;
  const auto date = std::chrono::year(static_cast<int>(*year)) / std::chrono::month(*month) / std::chrono::day(*day);
  if (!date.ok() || (!has_all_years && (*year < 1900 || *year > 2299))) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::int64_t shifted(std::int64_t number, unsigned digits) {
  for (; digits > 0; --digits) number *= 10;
  return number;
}

// Of H:MM:SS.FRACTION, in units of the scale's last digit.
std::optional<std::int64_t> ticks_of(std::string_view text, unsigned scale) {
  const std::size_t colon = text.find(':');
  if (colon > 3 || text.size() < colon + 6 || text[colon + 3] != ':') return std::nullopt;
  const auto hours = number_at(text, 0, colon);
  const auto minutes = number_at(text, colon + 1, 2);
  std::string_view seconds;
  std::string_view fraction;
  if (!hours || !minutes || !split_number(text.substr(colon + 4), seconds, fraction)) return std::nullopt;
  const std::int64_t second = parse_number<std::int64_t>(seconds).value_or(60);
  if (*minutes > 59 || second > 59 || fraction.size() > scale) return std::nullopt;
  return shifted((std::int64_t{*hours} * 3600) + (std::int64_t{*minutes} * 60) + second, scale) +
         shifted(parse_number<std::int64_t>(fraction).value_or(0), scale - static_cast<unsigned>(fraction.size()));
}

bool put_time(std::string& out, const Slot& slot, std::string_view text) {
  const unsigned scale = slot.type.scale;
  if (slot.type.base == Base::time) {
    const bool is_negative = take_minus(text);
    const std::optional<std::int64_t> ticks = ticks_of(text, scale);
    if (ticks) put_fixed(out, static_cast<std::uint64_t>(is_negative ? -*ticks : *ticks), 8);
    return ticks.has_value();
  }
  if (text.ends_with('Z')) text.remove_suffix(1);
  const std::optional<std::int64_t> days = days_of(text, slot.has_all_years);
  if (!days) return false;
  const std::int64_t day = shifted(86'400, scale);
  const std::int64_t ticks = text.size() == 10 ? 0 : ticks_of(text.substr(11), scale).value_or(day);
  const bool is_date = slot.type.base == Base::date;
  put_fixed(out, static_cast<std::uint64_t>(is_date ? *days : (*days * day) + ticks), is_date ? 4 : 8);
  return is_date ? ticks == 0 : ticks < day;
}

// It is two 64-bit numbers.
bool put_uuid(std::string& out, std::string_view text) {
  std::string hex(text);
  std::erase(hex, '-');
  std::string bytes = from_hex(hex).value_or("");
  if (bytes.size() != 16) return false;
  std::reverse(bytes.begin(), bytes.begin() + 8);
  std::reverse(bytes.begin() + 8, bytes.end());
  out += bytes;
  return true;
}

bool put_any(std::string& out, const Value& value) {
  if (is_string(value)) {
    out += static_cast<char>(value.type() == Is::text ? Member::text : Member::bytes);
    put_string(out, value.as_string());
    return true;
  }
  out += static_cast<char>(value.type() == Is::float64 ? Member::real : Member::integer);
  put_fixed(out, value.as_uint64(), 8);
  return value.type() == Is::float64 || value.type() == Is::int64;
}

void put_nothing(std::string& out, const Type& type) {
  if (type.nullable) {
    out += type.base == Base::any || type.base == Base::vector ? static_cast<char>(Member::null) : '\1';
    return;
  }
  switch (type.base) {
    case Base::integer: out.append(type.size, '\0'); break;
    case Base::decimal: out.append(decimal_bytes(type), '\0'); break;
    case Base::float32:
    case Base::date: out.append(4, '\0'); break;
    case Base::float64:
    case Base::datetime:
    case Base::time: out.append(8, '\0'); break;
    case Base::uuid: out.append(16, '\0'); break;
    default: out += '\0';
  }
}

// Any column of SQLite may hold any class. Text in a BLOB keeps its bytes, but in a key it would meet an equal blob.
bool has_class_for(const Slot& slot, const Value& value) {
  switch (slot.type.base) {
    case Base::integer: return value.type() == Is::int64;
    case Base::float64: return value.type() == Is::float64;
    case Base::string:
      if (!is_declared_blob(*slot.column)) return value.type() == Is::text;
      return slot.is_key ? value.type() == Is::bytes : is_string(value);
    default: return true;
  }
}

// A table's definition is read back as UTF-8, so it must not have the bytes themselves.
std::string bytes_literal(std::string_view bytes) { return fmt::format("unhex('{}')", to_hex(bytes)); }

std::string any_literal(const Value& value, std::string_view text) {
  switch (value.type()) {
    // Straight into a Variant with numbers, the text "1" would become one.
    case Is::text: return fmt::format("CAST({}, 'Variant(String)')", quote_text(text));
    case Is::bytes: return fmt::format("reinterpret({}, 'Array(UInt8)')", bytes_literal(text));
    case Is::float64: return fmt::format("reinterpretAsFloat64(toUInt64({}))", value.as_uint64());
    default: return fmt::format("toInt64({})", quote_text(text));
  }
}

}  // namespace

std::size_t decimal_bytes(const Type& type) {
  if (type.size <= 18) return type.size <= 9 ? 4 : 8;
  return type.size <= 38 ? 16 : 32;
}

void put_fixed(std::string& out, std::uint64_t number, std::size_t bytes) {
  static_assert(std::endian::native == std::endian::little);
  out.append(std::bit_cast<std::array<char, 8>>(number).data(), bytes);
}

void put_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>((number & 0x7FU) | 0x80U);
  out += static_cast<char>(number);
}

void put_string(std::string& out, std::string_view text) {
  put_varint(out, text.size());
  out += text;
}

bool Slot::put(std::string& out, const Value& value) const {
  if (value.is_absent() || value.is_null()) {
    put_nothing(out, type);
    return type.nullable || value.is_absent();
  }
  if (type.base == Base::any) return put_any(out, value);
  if (column->kind == Kind::any && !has_class_for(*this, value)) return false;
  // For a Nullable this says "not NULL", and for a Variant "its first type".
  if (type.nullable) out += '\0';
  std::string scratch;
  switch (type.base) {
    case Base::integer: return put_integer(out, type, value);
    case Base::boolean: return put_integer(out, {.size = 1, .is_unsigned = true}, value) && (out.back() & ~1) == 0;
    case Base::float32:
    case Base::float64: return put_real(out, type, value);
    case Base::decimal: return put_decimal(out, type, text_of(value, scratch));
    case Base::string: put_string(out, text_of(value, scratch)); return true;
    case Base::uuid: return put_uuid(out, text_of(value, scratch));
    case Base::date:
    case Base::datetime:
    case Base::time: return put_time(out, *this, text_of(value, scratch));
    case Base::vector:
      if (value.type() != Is::vector) return false;
      put_varint(out, value.vector_size());
      out += value.as_string();
      return true;
    default: return false;
  }
}

std::optional<std::string> Slot::literal(const Value& value) const {
  std::string bytes;
  if (!put(bytes, value)) return std::nullopt;
  const std::string name = quote_text(type.text());
  if (value.is_absent() || value.is_null()) return fmt::format("defaultValueOfTypeName({})", name);
  std::string scratch;
  std::string text(text_of(value, scratch));
  if (type.nullable) bytes.erase(0, 1);
  std::string given;
  if (type.base == Base::any) {
    given = any_literal(value, text);
  } else if (type.base == Base::float32 || type.base == Base::float64 || type.base == Base::vector) {
    // ClickHouse does not read every float's text back to the same bits.
    given = fmt::format("reinterpret({}, {})", bytes_literal(type.base == Base::vector ? value.as_string() : bytes),
                        quote_text(type.never_null().text()));
  } else {
    if (type.base == Base::datetime && text.ends_with('Z')) text.pop_back();
    if (type.base == Base::date) text.resize(10);
    given = value.type() == Is::bytes ? bytes_literal(text) : quote_text(text);
  }
  return fmt::format("CAST({}, {})", given, name);
}

std::string Slot::complaint() const {
  // Whatever else stood in quotes would be taken for a value, and left out of the log.
  std::string name = type.never_null().text();
  if (type.base == Base::datetime) name = fmt::format("DateTime64({})", type.scale);
  return fmt::format(
      R"(ClickHouse's {} cannot hold the value of "{}"; set the sink's on_unfit_value to widen, and the column becomes a {})",
      name, column->name, column->kind == Kind::any ? "Variant" : "String");
}

}  // namespace tailrace::clickhouse
