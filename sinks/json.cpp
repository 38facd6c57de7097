#include "sinks/json.h"

#include <fmt/compile.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace tailrace::json {
namespace {

constexpr std::uint64_t each_byte = 0x0101010101010101;

// The first byte of a surrogate. MySQL's utf8mb4 admits those, although they are not UTF-8.
constexpr unsigned char surrogate_lead = 0xED;

// The high bit of each byte that may need escaping. Above the first such byte there can be false ones.
std::uint64_t special_bytes(std::uint64_t word) {
  const auto below = [](std::uint64_t bytes, unsigned limit) { return (bytes - each_byte * limit) & ~bytes; };
  const auto equal = [&](unsigned char c) { return below(word ^ (each_byte * c), 1); };
  return (below(word, 0x20) | equal('"') | equal('\\') | equal(surrogate_lead)) & (each_byte * 0x80);
}

bool is_special(unsigned char c) { return c < 0x20 || c == '"' || c == '\\' || c == surrogate_lead; }

char* write_code(char* out, unsigned code) { return fmt::format_to(out, FMT_COMPILE("\\u{:04x}"), code); }

// Writes the special character at `in`, and moves past it.
char* write_special(char* out, const char*& in, const char* end) {
  const auto c = static_cast<unsigned char>(*in++);
  char letter = static_cast<char>(c);
  switch (c) {
    case '"':
    case '\\': break;
    case '\n': letter = 'n'; break;
    case '\r': letter = 'r'; break;
    case '\t': letter = 't'; break;
    case surrogate_lead:
      if (end - in >= 2 && static_cast<unsigned char>(in[0]) >= 0xA0) {
        const auto bits = [&] { return static_cast<unsigned char>(*in++) & 0x3FU; };
        const unsigned high = bits();
        return write_code(out, 0xD000U | high << 6U | bits());
      }
      *out++ = letter;
      return out;
    default: return write_code(out, c);
  }
  *out++ = '\\';
  *out++ = letter;
  return out;
}

char* write_raw(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

template <typename Float>
char* write_float(char* out, Float number) {
  if (std::isfinite(number)) return fmt::format_to(out, FMT_COMPILE("{}"), number);
  if (std::isnan(number)) return write_raw(out, R"("NaN")");
  return write_raw(out, number > 0 ? R"("Infinity")" : R"("-Infinity")");
}

char* write_vector(char* out, const Value& value) {
  *out++ = '[';
  for (std::size_t i = 0; i < value.vector_size(); ++i) {
    if (i > 0) *out++ = ',';
    out = write_float(out, value.vector_at(i));
  }
  *out++ = ']';
  return out;
}

}  // namespace

char* write_string(char* out, std::string_view text) {
  static_assert(std::endian::native == std::endian::little);
  const char* in = text.data();
  const char* const end = in + text.size();
  *out++ = '"';
  while (end - in >= 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, in, 8);
    std::memcpy(out, in, 8);
    const std::uint64_t special = special_bytes(word);
    const int ordinary = special == 0 ? 8 : std::countr_zero(special) / 8;
    in += ordinary;
    out += ordinary;
    if (special != 0) out = write_special(out, in, end);
  }
  while (in < end) {
    if (is_special(static_cast<unsigned char>(*in))) {
      out = write_special(out, in, end);
    } else {
      *out++ = *in++;
    }
  }
  *out++ = '"';
  return out;
}

char* write_value(char* out, const Value& value) {
  constexpr std::size_t most_digits = 20;
  switch (value.type()) {
    case Value::Type::absent:
    case Value::Type::null: return write_raw(out, "null");
    case Value::Type::boolean: return write_raw(out, value.as_boolean() ? "true" : "false");
    case Value::Type::int64: return std::to_chars(out, out + most_digits, value.as_int64()).ptr;
    case Value::Type::uint64: return std::to_chars(out, out + most_digits, value.as_uint64()).ptr;
    case Value::Type::float32: return write_float(out, value.as_float32());
    case Value::Type::float64: return write_float(out, value.as_float64());
    case Value::Type::vector: return write_vector(out, value);
    case Value::Type::text:
      if (!value.is_plain()) return write_string(out, value.as_string());
      *out++ = '"';
      out = write_raw(out, value.as_string());
      break;
    case Value::Type::bytes:
      *out++ = '"';
      out = write_base64(out, value.as_string());
      break;
  }
  *out++ = '"';
  return out;
}

std::string quote(std::string_view text) {
  std::string quoted(most_bytes(Value::text(text)), '\0');
  quoted.resize(static_cast<std::size_t>(write_string(quoted.data(), text) - quoted.data()));
  return quoted;
}

}  // namespace tailrace::json
