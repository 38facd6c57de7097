#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tailrace::mysql {

// Throws ErrorKind::data_loss: the log holds something that no server writes.
[[noreturn, gnu::cold]] void damaged(std::string_view what);

// Of at most eight bytes.
[[nodiscard]] inline std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) value = value << 8U | static_cast<unsigned char>(bytes[i]);
  return value;
}

[[nodiscard]] inline std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char c : bytes) value = value << 8U | static_cast<unsigned char>(c);
  return value;
}

[[nodiscard]] inline bool bit_at(std::string_view bitmap, std::size_t index) {
  return ((static_cast<unsigned>(static_cast<unsigned char>(bitmap[index / 8])) >> (index % 8)) & 1U) != 0;
}

// Takes fields off the front of some bytes, and never reads past their end.
class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  // In a unity build GCC spends its budget for inlining before it comes to these two.
  [[gnu::always_inline]] std::string_view take(std::size_t size) {
    if (size > rest_.size()) damaged("an event is shorter than its fields");
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename Number>
  [[gnu::always_inline]] Number take() {
    static_assert(std::endian::native == std::endian::little);
    Number number{};
    std::memcpy(&number, take(sizeof(Number)).data(), sizeof(Number));
    return number;
  }

  std::uint64_t take_number(std::size_t size) { return little_endian(take(size)); }

  // The protocol's length-encoded integer.
  std::uint64_t take_packed() {
    switch (const auto first = take<std::uint8_t>()) {
      case 252: return take_number(2);
      case 253: return take_number(3);
      case 254: return take_number(8);
      default: return first;
    }
  }

  // The integer of MySQL's newer formats: the low one bits of its first byte count the bytes that follow.
  std::uint64_t take_varint() {
    const auto first = take<std::uint8_t>();
    const auto following = static_cast<unsigned>(std::countr_one(first));
    if (following == 8) return take_number(8);
    return (take_number(following) << (7 - following)) | (static_cast<unsigned>(first) >> (following + 1));
  }

 private:
  std::string_view rest_;
};

}  // namespace tailrace::mysql
