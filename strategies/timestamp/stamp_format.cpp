#include "strategies/timestamp/stamp_format.h"

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"
#include "core/zone.h"
#include "tailrace/error.h"

namespace tailrace::timestamp {
namespace {

using Seconds = cctz::time_point<cctz::seconds>;

constexpr Micros day = 86'400 * second;
constexpr std::array<double, 4> per_second = {1, 1e3, 1e6, 1e9};
constexpr std::size_t date_size = 10;
constexpr std::size_t time_size = 19;
constexpr cctz::civil_second epoch;

Micros floor_to(Micros time, Micros step) { return time - (((time % step) + step) % step); }

Seconds seconds_at(Micros instant) { return Seconds(cctz::seconds(floor_to(instant, second) / second)); }

cctz::time_zone zone_named(const std::string& name) {
  if (const std::optional<cctz::time_zone> zone = find_zone(name)) return *zone;
  throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not a time zone that this machine knows)", name),
              {R"(give the `zone` as a name such as "UTC" or "Europe/Berlin", or an offset such as "+08:00")"});
}

sql::Seasons seasons_of(const cctz::time_zone& zone, Micros now) {
  const auto in_season = [&](int season) { return zone.lookup(seconds_at(now + (91 * day * season))).offset; };
  const auto [winter, summer] = std::minmax({in_season(0), in_season(1), in_season(2), in_season(3)});
  return {.today = in_season(0), .winter = winter, .summer = summer};
}

// Of "2026-01-02", "2026-01-02 10:01:00.5" or the same with a T. What follows goes to `rest`.
std::optional<Micros> parse_stamp(std::string_view text, std::string_view& rest) {
  constexpr std::string_view pattern = "0000-00-00 00:00:00";
  const std::size_t size = text.size() == date_size ? date_size : time_size;
  if (text.size() < size) return std::nullopt;
  std::array<int, 6> fields{};
  for (std::size_t i = 0, field = 0; i < size; ++i) {
    if (pattern[i] == '0' && text[i] >= '0' && text[i] <= '9') {
      fields[field] = (10 * fields[field]) + (text[i] - '0');
    } else if (pattern[i] != '0' && (text[i] == pattern[i] || (i == date_size && text[i] == 'T'))) {
      ++field;
    } else {
      return std::nullopt;
    }
  }
  // MySQL admits a zero month.
  const std::chrono::sys_days date = std::chrono::year(fields[0]) / std::clamp(fields[1], 1, 12) / fields[2];
  Micros stamp = (date.time_since_epoch().count() * day) + ((((fields[3] * 60) + fields[4]) * 60 + fields[5]) * second);
  rest = text.substr(std::min(text.size(), time_size));
  if (!rest.starts_with('.')) return stamp;
  rest.remove_prefix(1);
  for (Micros weight = second / 10; !rest.empty() && rest.front() >= '0' && rest.front() <= '9';
       rest.remove_prefix(1), weight /= 10) {
    stamp += (rest.front() - '0') * weight;
  }
  return stamp;
}

std::optional<double> number_in(const Value& value) {
  switch (value.type()) {
    case Value::Type::int64: return static_cast<double>(value.as_int64());
    case Value::Type::uint64: return static_cast<double>(value.as_uint64());
    case Value::Type::float64: return value.as_float64();
    case Value::Type::text: return parse_number<double>(value.as_string());
    default: return std::nullopt;
  }
}

// A time between 1973 and a year from now is so in one unit only.
Unit unit_of(double sample, Micros now) {
  const double latest = (static_cast<double>(now) / second) + (366 * 86'400);
  for (std::size_t unit = 0; unit < per_second.size(); ++unit) {
    if (sample / per_second[unit] >= 1e8 && sample / per_second[unit] <= latest) return static_cast<Unit>(unit);
  }
  throw Error(
      ErrorKind::unfit,
      "its highest value is not a recent time in seconds, milliseconds, microseconds or nanoseconds since 1970",
      {"name a column that holds the time of the last update; if this one does, set `unit` in [pipeline.timestamp]"});
}

}  // namespace

struct StampFormat::Zone {
  cctz::time_zone rules;
  bool is_utc = rules == cctz::utc_time_zone();
};

void require_zone(const std::string& name) { zone_named(name); }

bool StampFormat::suits(Kind kind) {
  return kind != Kind::boolean && kind != Kind::json && kind != Kind::binary && kind != Kind::time &&
         kind != Kind::vector;
}

bool StampFormat::needs_sample(Kind kind, const Options& options) {
  const bool is_number = kind == Kind::integer || kind == Kind::decimal || kind == Kind::floating;
  return kind == Kind::text || kind == Kind::any || (is_number && !options.unit);
}

std::optional<StampFormat> StampFormat::of(Kind kind, const Value& sample, const Options& options,
                                           const std::string& server_zone, Micros now) {
  const bool is_blank =
      sample.type() == Value::Type::text ? sample.as_string().empty() : sample.type() <= Value::Type::null;
  if (needs_sample(kind, options) && (is_blank || number_in(sample) == 0.0)) return std::nullopt;
  StampFormat format;
  std::optional<std::string> zone = "UTC";
  if (kind == Kind::datetime || kind == Kind::date) {
    format.form_ = kind == Kind::date ? Form::date : Form::time;
    zone = options.zone;
  } else if (kind == Kind::text || (kind == Kind::any && sample.type() >= Value::Type::text)) {
    std::string_view offset;
    if (!parse_stamp(sample.as_string(), offset)) {
      throw Error(ErrorKind::unfit, "its highest value is not a time written as 2026-01-02 10:01:00",
                  {"only times in that form, or with a T, sort as text"});
    }
    format.form_ = sample.as_string().size() == date_size ? Form::date : Form::text;
    zone = options.zone || offset.empty() ? options.zone : std::string(trim(offset));
    format.assumes_offset_ = !options.zone && offset.find_first_of("123456789") != std::string_view::npos;
  } else if (kind != Kind::timestamp) {
    format.form_ = Form::number;
    format.unit_ = options.unit ? *options.unit : unit_of(number_in(sample).value_or(0), now);
  }
  format.is_zone_given_ = options.zone && format.form_ != Form::number && kind != Kind::timestamp;
  format.assumes_zone_ = !zone;
  format.zone_ = std::make_shared<const Zone>(Zone{zone_named(zone.value_or(server_zone))});
  return format;
}

bool StampFormat::is_ahead_of(const sql::Horizon& server, bool is_stamped_by_server) const {
  const std::optional<cctz::time_zone> zone = find_zone(server.zone);
  if (!is_zone_given_ || !zone) return false;
  const sql::Seasons own = seasons_of(zone_->rules, server.now);
  const sql::Seasons servers = server.seasons.value_or(seasons_of(*zone, server.now));
  if (is_stamped_by_server)
    return own.today > servers.today || own.winter > servers.winter || own.summer > servers.summer;
  return own.winter > servers.winter && own.winter == servers.summer && own.summer == servers.summer;
}

Micros StampFormat::seasonal_slack(Micros from, const sql::Horizon& server) const {
  if (!assumes_zone_ || !server.seasons || from <= dawn / 2) return 0;
  if (!server.seasons->has_just_changed && from > server.now - day) return 0;
  const Micros lead = (server.seasons->today - server.seasons->winter) * second;
  return form_ == Form::date && lead > 0 ? day : lead;
}

Micros StampFormat::stamp_of(const Value& value) const {
  if (value.is_null()) return dawn;
  if (form_ != Form::number) {
    std::string_view rest;
    return value.type() == Value::Type::text ? parse_stamp(value.as_string(), rest).value_or(dusk) : dusk;
  }
  const double stamp = number_in(value).value_or(NAN) * (second / per_second.at(static_cast<std::size_t>(unit_)));
  return std::isnan(stamp) ? dusk
                           : std::llround(std::clamp(stamp, static_cast<double>(dawn), static_cast<double>(dusk)));
}

Micros StampFormat::instant_of(Micros stamp) const {
  if (stamp <= dawn || stamp >= dusk || zone_->is_utc) return stamp;
  const Micros whole = floor_to(stamp, second);
  const cctz::time_zone::civil_lookup found = zone_->rules.lookup(epoch + (whole / second));
  return (std::min(found.pre, found.post).time_since_epoch().count() * second) + (stamp - whole);
}

Micros StampFormat::lowest(Micros from, Micros to) const {
  if (from <= dawn / 2) return dawn;
  const cctz::time_zone& rules = zone_->rules;
  cctz::civil_second low = cctz::convert(seconds_at(from), rules);
  cctz::time_zone::civil_transition change;
  for (Seconds at = seconds_at(from); rules.next_transition(at, &change);) {
    at = std::max(rules.lookup(change.to).trans, at + cctz::seconds(1));
    if (at > seconds_at(std::min(to, from + (2 * day)))) break;
    low = std::min(low, change.to);
  }
  // A column may cut off what it has no digits for.
  return floor_to((low - epoch) * second, form_ == Form::date ? day : second);
}

Value StampFormat::value_of(Micros stamp, char separator, Arena& arena) const {
  // Not every type reaches back further than 1970.
  if (stamp < day || stamp >= dusk) return {};
  if (form_ == Form::number)
    return Value::int64(stamp / second * static_cast<std::int64_t>(per_second.at(static_cast<std::size_t>(unit_))));
  std::string text = format_time(stamp / 1000).substr(0, form_ == Form::date ? date_size : time_size);
  if (form_ != Form::date) text[date_size] = separator;
  return Value::text(arena.copy(text));
}

std::vector<sql::Scan::Bounds> StampFormat::ranges(Micros from, Micros before, Arena& arena) const {
  const Value low = value_of(from, ' ', arena);
  const Value high = value_of(before, ' ', arena);
  if (form_ != Form::text) return {{low, high}};
  // Within a day, all the texts with a space sort before all those with a T.
  const Value low_t = value_of(from, 'T', arena);
  const Value high_t = value_of(before, 'T', arena);
  const auto first_t = [](const Value& time) { return Value::text(time.as_string().substr(0, date_size + 1)); };
  if (!low.is_absent() && floor_to(from, day) == floor_to(before, day)) return {{low, high}, {low_t, high_t}};
  std::vector<sql::Scan::Bounds> all;
  if (!low.is_absent()) all.push_back({low, first_t(low_t)});
  all.push_back({low_t, high});
  if (!high.is_absent()) all.push_back({first_t(high_t), high_t});
  return all;
}

}  // namespace tailrace::timestamp
