#include "core/packing.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/hash.h"
#include "tailrace/error.h"

namespace tailrace {
namespace {

using Type = Value::Type;

// A value starts with a byte that has its type, and above that how many bytes its bits take, or that its text is plain.
constexpr unsigned type_bits = 4;

[[noreturn]] void malformed() { throw Error(ErrorKind::data_loss, "stored changes cannot be decoded"); }

}  // namespace

Packer& Packer::number(std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
  bytes_ += static_cast<char>(number);
  return *this;
}

Packer& Packer::text(std::string_view text) {
  number(text.size()).bytes_ += text;
  return *this;
}

Packer& Packer::texts(std::span<const std::string> texts) {
  number(texts.size());
  for (const std::string& each : texts) text(each);
  return *this;
}

Packer& Packer::value(const Value& value) {
  const auto type = static_cast<unsigned>(value.type());
  if (value.type() >= Type::text) {
    bytes_ += static_cast<char>(type | (value.is_plain() ? 1U << type_bits : 0U));
    return text(value.as_string());
  }
  const std::uint64_t bits = value.as_uint64();
  const unsigned size = (static_cast<unsigned>(std::bit_width(bits)) + 7) / 8;
  std::array<char, 9> packed = {static_cast<char>(type | size << type_bits)};
  for (unsigned i = 1; i <= size; ++i) packed[i] = static_cast<char>(bits >> (8 * (size - i)));
  bytes_.append(packed.data(), size + 1);
  return *this;
}

Packer& Packer::row(std::span<const Value> values) {
  for (const Value& each : values) value(each);
  return *this;
}

std::string_view Unpacker::take(std::size_t size) {
  if (size > rest_.size()) malformed();
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::uint64_t Unpacker::number() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(1).front());
    number |= static_cast<std::uint64_t>(byte & 0x7FU) << shift;
    if (byte < 0x80) return number;
  }
  malformed();
}

std::vector<std::string> Unpacker::texts() {
  std::vector<std::string> texts;
  for (std::uint64_t left = number(); left > 0; --left) texts.emplace_back(text());
  return texts;
}

Value Unpacker::value() {
  const auto head = static_cast<unsigned char>(take(1).front());
  const auto type = static_cast<Type>(head & ((1U << type_bits) - 1));
  const unsigned extra = head >> type_bits;
  std::uint64_t bits = 0;
  for (const char c : take(type < Type::text ? extra : 0)) bits = bits << 8U | static_cast<unsigned char>(c);
  switch (type) {
    case Type::absent: return {};
    case Type::null: return Value::null();
    case Type::boolean: return Value::boolean(bits != 0);
    case Type::int64: return Value::int64(static_cast<std::int64_t>(bits));
    case Type::uint64: return Value::uint64(bits);
    case Type::float32: return Value::float32(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    case Type::float64: return Value::float64(std::bit_cast<double>(bits));
    case Type::text: return extra != 0 ? Value::plain_text(text()) : Value::text(text());
    case Type::bytes: return Value::bytes(text());
    case Type::vector: return Value::vector(text());
  }
  malformed();
}

Value* Unpacker::row(std::size_t size, Arena& arena) {
  auto* const values = arena.allocate<Value>(size);
  std::generate_n(values, size, [this] { return value(); });
  return values;
}

std::string packed_key(const Table& table, const Value* row) {
  Packer key;
  for (const KeyPart& part : table.key) key.value(row[part.column]);
  return key.bytes();
}

Value* row_of_key(const Table& table, std::string_view key, Arena& arena) {
  Unpacker packed(arena.copy(key));
  auto* const row = arena.allocate<Value>(table.columns.size());
  std::fill_n(row, table.columns.size(), Value());
  for (const KeyPart& part : table.key) row[part.column] = packed.value();
  return row;
}

std::uint64_t row_hash(const Table& table, const Value* row) {
  std::uint64_t hash = 0;
  for (const Value& value : std::span(row, table.columns.size())) {
    const bool has_bytes = value.type() >= Type::text;
    const std::uint64_t bits = has_bytes ? 0 : value.as_uint64();
    const std::string_view bytes =
        has_bytes ? value.as_string() : std::string_view(reinterpret_cast<const char*>(&bits), sizeof bits);
    hash = hash64(bytes, hash + static_cast<std::uint64_t>(value.type()));
  }
  return hash | 1U;
}

}  // namespace tailrace
