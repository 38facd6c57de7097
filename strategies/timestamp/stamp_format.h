#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/table.h"
#include "sql/horizon.h"
#include "sql/scan.h"
#include "strategies/timestamp/settings.h"

namespace tailrace::timestamp {

// Times are microseconds since 1970. An instant is in UTC. A stamp is on the column's own clock, which may be local.
using Micros = std::int64_t;

inline constexpr Micros second = 1'000'000;
// For what lies before and after every stamp. Both leave room for arithmetic.
inline constexpr Micros dawn = -(Micros{1} << 61U);
inline constexpr Micros dusk = Micros{1} << 61U;

// How a column spells its stamps.
class StampFormat {
 public:
  // A type of column that can hold stamps.
  [[nodiscard]] static bool suits(Kind kind);
  // Only its values tell how.
  [[nodiscard]] static bool needs_sample(Kind kind, const Options& options);

  // `sample` is the column's highest value, and `server_zone` applies where nothing else says which zone it is in.
  // Empty if the sample tells nothing yet. Throws ErrorKind::unfit if it is no time, without quoting it.
  [[nodiscard]] static std::optional<StampFormat> of(Kind kind, const Value& sample, const Options& options,
                                                     const std::string& server_zone, Micros now);

  // Its zone is taken to be the server's.
  [[nodiscard]] bool assumes_zone() const { return assumes_zone_; }
  // Every text is taken to have the offset of the sample, which is not that of UTC.
  [[nodiscard]] bool assumes_offset() const { return assumes_offset_; }

  // A zone has been given for it that is ahead of the server's, now or in another season. Another's stamps may be in
  // any zone, so for them only the server's summer offset counts. False if this machine does not know the server's
  // zone.
  [[nodiscard]] bool is_ahead_of(const sql::Horizon& server, bool is_stamped_by_server) const;

  // `dawn` for NULL, and `dusk` for what is no time.
  [[nodiscard]] Micros stamp_of(const Value& value) const;
  // The earlier one, where local time repeats.
  [[nodiscard]] Micros instant_of(Micros stamp) const;
  // The lowest stamp that a row gets from instant `from` until `to`, even if the clocks go back in between.
  [[nodiscard]] Micros lowest(Micros from, Micros to) const;

  // How much lower than that a stamp from instant `from` may be, where only the server's offset of today is known.
  [[nodiscard]] Micros seasonal_slack(Micros from, const sql::Horizon& server) const;

  // The ranges of values, in order, that hold the stamps from one up to another. They point into `arena`.
  [[nodiscard]] std::vector<sql::Scan::Bounds> ranges(Micros from, Micros before, Arena& arena) const;

 private:
  enum class Form : std::uint8_t { time, date, text, number };
  struct Zone;

  [[nodiscard]] Value value_of(Micros stamp, char separator, Arena& arena) const;

  Form form_ = Form::time;
  Unit unit_ = Unit::seconds;
  std::shared_ptr<const Zone> zone_;
  bool is_zone_given_ = false;
  bool assumes_zone_ = false;
  bool assumes_offset_ = false;
};

}  // namespace tailrace::timestamp
