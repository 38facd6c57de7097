#include "core/hash.h"

#include <xxhash.h>

#include <random>

namespace tailrace {

std::uint64_t hash64(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Hash128 hash128(std::string_view bytes, std::uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {.high = hash.high64, .low = hash.low64};
}

std::uint64_t random64() {
  static thread_local std::random_device device("/dev/urandom");
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

}  // namespace tailrace
