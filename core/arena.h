#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

namespace tailrace {

// Bump allocation for a batch's values. Addresses are stable until clear(), and no destructor runs.
class Arena {
 public:
  // Room for `size` bytes, of which keep() then says how many were used.
  [[nodiscard]] char* reserve(std::size_t size) {
    if (static_cast<std::size_t>(end_ - next_) < size) grow(size);
    return next_;
  }

  // Keeps what was written between the last reserve() and `end`.
  std::string_view keep(char* end) {
    const std::string_view kept(next_, static_cast<std::size_t>(end - next_));
    next_ = end;
    return kept;
  }

  [[nodiscard]] std::string_view copy(std::string_view bytes) {
    if (bytes.empty()) return "";
    char* const start = reserve(bytes.size());
    std::memcpy(start, bytes.data(), bytes.size());
    return keep(start + bytes.size());
  }

  // Uninitialized.
  template <typename T>
  [[nodiscard]] T* allocate(std::size_t count = 1) {
    static_assert(std::is_trivially_destructible_v<T> && std::is_trivially_copyable_v<T>);
    std::size_t room = (count * sizeof(T)) + alignof(T);
    void* start = reserve(room);
    std::align(alignof(T), count * sizeof(T), start, room);
    next_ = static_cast<char*>(start) + (count * sizeof(T));
    return static_cast<T*>(start);
  }

  // Takes over what `other` has allocated, and leaves it empty.
  void adopt(Arena& other);

  // Forgets every allocation, and keeps some blocks for the next ones.
  void clear();

  // The memory in use, counted in whole blocks.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Block {
    std::unique_ptr<char[]> data;
    std::size_t size = 0;
  };

  void grow(std::size_t size);

  std::vector<Block> used_;
  std::vector<Block> spare_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace tailrace
