#include "sinks/formats/times.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "core/text.h"
#include "sinks/formats/spelling.h"

namespace tailrace::formats {
namespace {

constexpr std::int64_t micros_per_day = 86'400 * micros_per_second;
constexpr std::int64_t micros_per_month = micros_per_day * 36'525 / 1200;
constexpr unsigned fraction_digits = 6;

std::int64_t take_digits(std::string_view& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || text.starts_with('-')) throw Unspellable("an infinite or malformed time");
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

std::int64_t scaled_sum(std::int64_t count, std::int64_t unit, std::int64_t rest) {
  std::int64_t sum = 0;
  if (__builtin_mul_overflow(count, unit, &sum) || __builtin_add_overflow(sum, rest, &sum))
    throw Unspellable("a time whose microseconds exceed 64 bits");
  return sum;
}

// [+-]HH[:MM[:SS[.FFFFFF]]]
std::int64_t take_clock(std::string_view& text) {
  const bool is_negative = take_mark(text, '-');
  take_mark(text, '+');
  const std::int64_t hours = take_digits(text);
  std::int64_t micros = take_mark(text, ':') ? take_digits(text) * 60 * micros_per_second : 0;
  if (take_mark(text, ':')) micros += take_digits(text) * micros_per_second;
  if (take_mark(text, '.')) {
    const std::size_t size = text.size();
    std::int64_t fraction = take_digits(text);
    for (std::size_t digits = size - text.size(); digits < fraction_digits; ++digits) fraction *= 10;
    micros += fraction;
  }
  micros = scaled_sum(hours, 3600 * micros_per_second, micros);
  return is_negative ? -micros : micros;
}

}  // namespace

Moment Moment::parse(std::string_view text) {
  const bool is_bc = text.ends_with(" BC");
  if (is_bc) text.remove_suffix(3);
  const std::int64_t given = take_digits(text);
  const std::int64_t year = is_bc ? 1 - given : given;
  const std::int64_t month = take_mark(text, '-') ? take_digits(text) : 0;
  const std::int64_t day = take_mark(text, '-') ? take_digits(text) : 0;
  const cctz::civil_day date(year, month, day);
  if (date.month() != month || date.day() != day) throw Unspellable("a date that is not in the calendar");
  const std::int64_t clock = take_mark(text, 'T') || take_mark(text, ' ') ? take_clock(text) : 0;
  return {.time = cctz::civil_second(date) + (clock / micros_per_second), .fraction = clock % micros_per_second};
}

std::int64_t Moment::days() const { return cctz::civil_day(time) - cctz::civil_day(); }

std::int64_t Moment::micros() const { return scaled_sum(time - cctz::civil_second(), micros_per_second, fraction); }

std::string Moment::iso(unsigned digits) const {
  const bool has_sign = time.year() < 0 || time.year() > 9999;
  std::string text = fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}",
                                 has_sign ? fmt::format("{:+05}", time.year()) : fmt::format("{:04}", time.year()),
                                 time.month(), time.day(), time.hour(), time.minute(), time.second(), fraction);
  text.resize(text.size() - (fraction_digits - std::min(digits, fraction_digits)) - (digits == 0 ? 1 : 0));
  return text;
}

bool is_zero_date(std::string_view text) { return text.find_first_not_of("0-T:.Z") == std::string_view::npos; }

std::int64_t clock_micros(std::string_view text) { return take_clock(text); }

std::int64_t interval_micros(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  std::int64_t micros = words.size() % 2 == 0 ? 0 : clock_micros(words.back());
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    std::string_view count = words[i];
    take_mark(count, '+');
    std::int64_t unit = words[i + 1].starts_with("day") ? micros_per_day : micros_per_month;
    if (words[i + 1].starts_with("year")) unit *= 12;
    if (take_mark(count, '-')) unit = -unit;
    micros = scaled_sum(take_digits(count), unit, micros);
  }
  return micros;
}

std::string clock_in_utc(std::string_view text) {
  const std::int64_t local = take_clock(text);
  const std::int64_t micros = (local - take_clock(text) + micros_per_day) % micros_per_day;
  const Moment moment{.time = cctz::civil_second() + (micros / micros_per_second),
                      .fraction = micros % micros_per_second};
  std::string clock = moment.iso(moment.fraction == 0 ? 0 : fraction_digits).substr(11);
  if (moment.fraction != 0) clock.erase(clock.find_last_not_of('0') + 1);
  return clock + "Z";
}

}  // namespace tailrace::formats
