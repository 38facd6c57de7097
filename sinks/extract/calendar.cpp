#include "sinks/extract/calendar.h"

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "core/zone.h"
#include "tailrace/error.h"

namespace tailrace::extract {
namespace {

using Instant = cctz::time_point<Duration>;

constexpr Duration one_day = std::chrono::hours(24);

cctz::time_zone load_zone(const std::string& name) {
  if (name.empty()) return cctz::utc_time_zone();
  if (const std::optional<cctz::time_zone> zone = find_zone(name)) return *zone;
  throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not a time zone that this machine knows)", name),
              {R"(give a name such as "Europe/Berlin" or "UTC", or an offset such as "+08:00")"});
}

cctz::civil_day day_at(std::int64_t instant, const cctz::time_zone& zone) {
  return cctz::civil_day(cctz::convert(std::chrono::floor<cctz::seconds>(Instant(Duration(instant))), zone));
}

std::int64_t instant_at(cctz::civil_day day, Duration time, const cctz::time_zone& zone) {
  const cctz::civil_second shown = cctz::civil_second(day) + (time.count() / 1000);
  return Instant(cctz::convert(shown, zone)).time_since_epoch().count() + (time.count() % 1000);
}

std::optional<Duration> clock_reading(std::string_view text) {
  if (text == "midnight") return Duration(0);
  const auto ms = parse_time(fmt::format("1970-01-01T{}{}Z", text, text.size() == 5 ? ":00" : ""));
  return ms ? std::optional(Duration(*ms)) : std::nullopt;
}

// Each takes its part from the start of `text`, if it is there.
std::optional<cctz::civil_day> take_date(std::string_view& text) {
  constexpr std::size_t size = 10;
  const auto ms = parse_time(std::string(text.substr(0, size)) + "T00:00:00Z");
  if (!ms) return std::nullopt;
  text.remove_prefix(size);
  const bool has_t = text.size() > 1 && (text[0] == 'T' || text[0] == 't') && text[1] >= '0' && text[1] <= '9';
  text = trim(text.substr(has_t ? 1 : 0));
  return cctz::civil_day() + (*ms / one_day.count());
}

std::string_view take_clock(std::string_view& text) {
  const std::string_view word = "midnight";
  const std::string_view clock =
      text.substr(0, text.starts_with(word) ? word.size() : text.find_first_not_of("0123456789:."));
  text = trim(text.substr(clock.size()));
  return clock;
}

}  // namespace

void require_zone(const std::string& zone) { load_zone(zone); }

std::int64_t parse_until(std::string_view text, const std::string& zone, std::int64_t now) {
  std::string_view rest = trim(text);
  const std::optional<cctz::civil_day> date = take_date(rest);
  const std::string_view clock = take_clock(rest);
  const std::optional<Duration> time = date && clock.empty() ? Duration(0) : clock_reading(clock);
  if (!time) {
    throw Error(ErrorKind::unfit, fmt::format(R"(--until "{}" is not a time)", text),
                {R"(write "midnight Europe/Berlin", "17:00 America/New_York", "2026-01-02 00:00 Asia/Shanghai" or )"
                 R"("2026-01-02T00:00:00Z")"});
  }
  if (rest.empty() && zone.empty()) {
    throw Error(
        ErrorKind::unfit, fmt::format(R"(--until "{}" has no time zone)", text),
        {fmt::format(R"(add one, as in "{} Europe/Berlin", or give every extract sink the same `zone`)", text)});
  }
  const cctz::time_zone place = load_zone(rest.empty() ? zone : std::string(rest));
  if (date) return instant_at(*date, *time, place);
  // A cron job that starts a moment early must not cut a whole day back.
  constexpr std::int64_t early_ms = 5000;
  cctz::civil_day day = day_at(now + early_ms, place);
  while (instant_at(day, *time, place) > now + early_ms) --day;
  return instant_at(day, *time, place);
}

Duration parse_time_of_day(std::string_view text) {
  const std::optional<Duration> time = clock_reading(text);
  if (time && time->count() % 1000 == 0) return *time;
  throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not a time of day)", text), {R"(write it as in "17:30")"});
}

std::string local_time(std::int64_t instant, const std::string& zone) {
  std::string text = cctz::format("%Y-%m-%dT%H:%M:%E3S%Ez", Instant(Duration(instant)), load_zone(zone));
  const std::string_view utc = "+00:00";
  if (text.ends_with(utc)) text.replace(text.size() - utc.size(), utc.size(), "Z");
  return text;
}

std::int64_t Periods::end_after(std::int64_t instant) const {
  const cctz::time_zone place = load_zone(zone);
  cctz::civil_day day = day_at(instant, place) - 1;
  while (instant_at(day + 1, day_start, place) <= instant) ++day;
  const std::int64_t start = instant_at(day, day_start, place);
  // Clocks change by an hour or half of one, so periods that divide an hour keep their length, and a repeated hour has
  // its own. Longer ones end when the clock says.
  if (std::chrono::hours(1) % length == Duration(0)) {
    const std::int64_t end = start + (((instant - start) / length.count()) + 1) * length.count();
    return std::min(end, instant_at(day + 1, day_start, place));
  }
  Duration time = day_start;
  while (instant_at(day, time, place) <= instant) time += length;
  return instant_at(day, time, place);
}

}  // namespace tailrace::extract
