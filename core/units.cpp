#include "core/units.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "core/text.h"

namespace tailrace {
namespace {

using Unit = std::pair<std::string_view, double>;

std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units, double limit) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || std::isnan(number) || number < 0) return std::nullopt;
  const std::string_view suffix = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  for (const auto& [name, factor] : units) {
    if (equal_ignoring_case(name, suffix) && number * factor <= limit) return std::ceil(number * factor);
  }
  return std::nullopt;
}

// Takes `digits` digits and then one of `separators`, if any are given.
std::optional<int> take_field(std::string_view& text, std::size_t digits, std::string_view separators = {}) {
  const auto number = text.size() < digits ? std::nullopt : parse_number<unsigned>(text.substr(0, digits));
  if (!number) return std::nullopt;
  text.remove_prefix(digits);
  if (!separators.empty()) {
    if (text.empty() || separators.find(text.front()) == std::string_view::npos) return std::nullopt;
    text.remove_prefix(1);
  }
  return static_cast<int>(*number);
}

std::optional<int> zone_minutes(std::string_view text) {
  if (equal_ignoring_case(text, "Z") || equal_ignoring_case(text, "UTC")) return 0;
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const int sign = text.front() == '-' ? -1 : 1;
  text.remove_prefix(1);
  const auto hours = take_field(text, 2);
  if (text.starts_with(':')) text.remove_prefix(1);
  const auto minutes = text.empty() ? 0 : take_field(text, 2);
  if (!hours || !minutes || *hours > 23 || *minutes > 59 || !text.empty()) return std::nullopt;
  return sign * (*hours * 60 + *minutes);
}

}  // namespace

std::int64_t now_ms() {
  return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr double century = 100 * 365 * 86400e3;
  const auto ms =
      parse_quantity(text, {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}}, century);
  return ms ? std::optional(Duration(static_cast<std::int64_t>(*ms))) : std::nullopt;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const auto bytes = parse_quantity(text,
                                    {{"B", 1},
                                     {"KB", 0x1p10},
                                     {"KiB", 0x1p10},
                                     {"MB", 0x1p20},
                                     {"MiB", 0x1p20},
                                     {"GB", 0x1p30},
                                     {"GiB", 0x1p30},
                                     {"TB", 0x1p40},
                                     {"TiB", 0x1p40}},
                                    0x1p60);
  return bytes ? std::optional(static_cast<std::uint64_t>(*bytes)) : std::nullopt;
}

std::optional<std::int64_t> parse_time(std::string_view text) {
  const auto year = take_field(text, 4, "-");
  const auto month = take_field(text, 2, "-");
  const auto day = take_field(text, 2, "Tt ");
  const auto hour = take_field(text, 2, ":");
  const auto minute = take_field(text, 2, ":");
  const auto second = take_field(text, 2);
  if (!year || !month || !day || !hour || !minute || !second || *hour > 23 || *minute > 59 || *second > 59) {
    return std::nullopt;
  }
  int ms = 0;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    for (int weight = 100; const auto digit = take_field(text, 1); weight /= 10) ms += *digit * weight;
  }
  const auto zone = zone_minutes(trim(text));
  const auto date = std::chrono::year(*year) / *month / *day;
  if (!zone || !date.ok()) return std::nullopt;
  const std::int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  return ((((days * 24 + *hour) * 60 + *minute - *zone) * 60 + *second) * 1000) + ms;
}

bool is_zone_name(std::string_view name) {
  return !name.empty() && name != "localtime" && !name.starts_with('/') && !contains(name, "..") &&
         !contains(name, ":");
}

std::string format_duration(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  if (seconds < 1) return fmt::format("{}ms", duration.count());
  if (seconds < 120) return fmt::format("{:.3g}s", seconds);
  if (seconds < 7200) return fmt::format("{:.3g}m", seconds / 60);
  if (seconds < 172800) return fmt::format("{:.3g}h", seconds / 3600);
  return fmt::format("{:.0f}d", seconds / 86400);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KB", "MB", "GB"}) {
    if (size < 1024) return fmt::format("{:.1f}{}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.1f}TB", size);
}

std::string format_time(std::int64_t ms) {
  const std::chrono::sys_time<Duration> time{Duration(ms)};
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count());
}

}  // namespace tailrace
