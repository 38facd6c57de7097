#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tailrace {

// What happened. docs/events.md gives each one's meaning and its letter in JSON.
enum class Op : std::uint8_t { read, insert, update, remove, truncate, snapshot_end, ddl, drift };

// One column of one row. It points into the batch that holds it and lives no longer.
// Call only the accessor that type() names.
class Value {
 public:
  enum class Type : std::uint8_t {
    absent,  // Unknown, which is not NULL.
    null,
    boolean,
    int64,
    uint64,
    float32,
    float64,
    text,  // UTF-8. Decimals, dates, times and JSON documents are text too.
    bytes,
    vector,
  };

  Value() = default;

  static Value null() { return {Type::null, 0}; }
  static Value boolean(bool value) { return {Type::boolean, value ? 1U : 0U}; }
  static Value int64(std::int64_t value) { return {Type::int64, static_cast<std::uint64_t>(value)}; }
  static Value uint64(std::uint64_t value) { return {Type::uint64, value}; }
  static Value float32(float value) { return {Type::float32, std::bit_cast<std::uint32_t>(value)}; }
  static Value float64(double value) { return {Type::float64, std::bit_cast<std::uint64_t>(value)}; }
  static Value text(std::string_view value) { return {Type::text, value, false}; }
  // Text known to be printable ASCII without quotes or backslashes, which encoders copy unexamined.
  static Value plain_text(std::string_view value) { return {Type::text, value, true}; }
  static Value bytes(std::string_view value) { return {Type::bytes, value, false}; }
  // Takes packed 32-bit floats.
  static Value vector(std::string_view value) { return {Type::vector, value, false}; }

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] bool is_absent() const { return type_ == Type::absent; }
  [[nodiscard]] bool is_null() const { return type_ == Type::null; }
  [[nodiscard]] bool is_plain() const { return plain_; }

  [[nodiscard]] bool as_boolean() const { return bits_ != 0; }
  [[nodiscard]] std::int64_t as_int64() const { return static_cast<std::int64_t>(bits_); }
  [[nodiscard]] std::uint64_t as_uint64() const { return bits_; }
  [[nodiscard]] float as_float32() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits_)); }
  [[nodiscard]] double as_float64() const { return std::bit_cast<double>(bits_); }
  // For text and bytes.
  [[nodiscard]] std::string_view as_string() const { return {data_, size_}; }

  [[nodiscard]] std::size_t vector_size() const { return size_ / sizeof(float); }
  [[nodiscard]] float vector_at(std::size_t index) const {
    float element = 0;
    std::memcpy(&element, data_ + (index * sizeof(float)), sizeof(float));
    return element;
  }

 private:
  Value(Type type, std::uint64_t bits) : type_(type), bits_(bits) {}
  Value(Type type, std::string_view data, bool plain)
      : type_(type), plain_(plain), size_(static_cast<std::uint32_t>(data.size())), data_(data.data()) {}

  Type type_ = Type::absent;
  bool plain_ = false;
  std::uint32_t size_ = 0;
  // NOLINTBEGIN(readability-identifier-naming): private, although the union makes them look public.
  union {
    std::uint64_t bits_ = 0;
    const char* data_;
  };
  // NOLINTEND(readability-identifier-naming)
};

}  // namespace tailrace
