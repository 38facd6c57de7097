#pragma once

#include <cstdint>
#include <string_view>

namespace tailrace {

// XXH3. Hashes are stored and are part of event ids, so the algorithm must never change.
[[nodiscard]] std::uint64_t hash64(std::string_view bytes, std::uint64_t seed = 0);

struct Hash128 {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
};

[[nodiscard]] Hash128 hash128(std::string_view bytes, std::uint64_t seed = 0);

// From the operating system's entropy.
[[nodiscard]] std::uint64_t random64();

}  // namespace tailrace
