#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Durations, sizes and times as people write them.
namespace tailrace {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Duration = std::chrono::milliseconds;

// Wall-clock milliseconds since 1970.
[[nodiscard]] std::int64_t now_ms();

// "250ms", "1.5s", "10m", "2h", "7d".
[[nodiscard]] std::optional<Duration> parse_duration(std::string_view text);

// "512B", "64KB", "1.5GB". A KB is 1024 bytes, and KiB means the same.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view text);

// "2026-01-02T10:01:00Z" or "2026-01-02 18:01:00.5+08:00", in milliseconds since 1970. The zone is required.
[[nodiscard]] std::optional<std::int64_t> parse_time(std::string_view text);

// Whether it may be looked up as a time zone: cctz would also take a file, and this machine's own zone.
[[nodiscard]] bool is_zone_name(std::string_view name);

[[nodiscard]] std::string format_duration(Duration duration);
[[nodiscard]] std::string format_size(std::uint64_t bytes);
[[nodiscard]] std::string format_time(std::int64_t ms);

}  // namespace tailrace
