#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/arena.h"

struct ZSTD_DCtx_s;

namespace tailrace::mysql {

// No server writes or sends an event, or holds a value, above its largest max_allowed_packet.
inline constexpr std::size_t largest_event = std::size_t{1} << 30U;

// The compressed part of one of MariaDB's compressed events, or a value of a COMPRESSED column.
// The result lies in `bytes` or in `arena`.
[[nodiscard]] std::string_view inflate(std::string_view bytes, Arena& arena);

// The events within one of MySQL's compressed transactions, inflated one at a time.
class Payload {
 public:
  Payload();

  // `body` must last until next() has given everything.
  void open(std::string_view body);
  // An event without a checksum, which lasts until the next call. Empty when there is no more.
  [[nodiscard]] std::optional<std::string_view> next();

 private:
  // False if the payload ends first.
  bool fill(std::size_t from, std::size_t to);

  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
  bool compressed_ = false;
  std::string_view input_;
  std::string event_;
};

}  // namespace tailrace::mysql
