#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tailrace::sql {

// A zone's offsets from UTC, in seconds.
struct Seasons {
  std::int64_t today = 0;
  std::int64_t winter = 0;  // The lowest in the year.
  std::int64_t summer = 0;
  bool has_just_changed = false;  // Within a day.
};

// As +08:00.
[[nodiscard]] std::string offset_text(std::int64_t seconds);

// How far back the stamps of rows that have yet to be committed can lie. Times are the database's, in microseconds
// since 1970.
struct Horizon {
  std::int64_t now = 0;
  // Whatever commits from here on was stamped at or after this, if the database stamps it.
  std::int64_t bound = 0;
  // The bound is only a guess, because a transaction was already open at the first look.
  bool is_guess = false;
  std::string holder;  // The session that holds the bound back, if one does.

  std::string doubt;  // Why some transactions cannot be seen, if some cannot.
  std::string doubt_remedy;
  // Commits may arrive any time later than they were made, though in their order. Only the newest stamp in a table
  // then tells how far they have come.
  bool lags = false;

  std::string zone;  // In which the database's sessions tell local time by default: a name, or an offset like +08:00.
  std::optional<Seasons> seasons;  // Where `zone` is only today's offset of one that changes.
  std::string version;             // Where not empty: equal for two looks with no commit between them.

  // Now, a day ago, and in each other season.
  static constexpr std::array sample_days{0, -1, 91, 182, 273};
  // For a zone whose name says nothing: from its offsets in seconds on those days.
  void set_zone(std::span<const std::string> offsets);
};

// Takes a database's Horizon again and again. Used by one thread.
class HorizonWatch {
 public:
  virtual ~HorizonWatch() = default;
  [[nodiscard]] virtual Horizon look() = 0;
};

// Carries over from look to look how old each open transaction's stamps can be.
//
// Invariant: a transaction that one look did not see stamps nothing before that look's `unseen`. So that is its floor
// from when it is first seen until it ends, even if the statement that stamped its rows was waiting before it began.
class Floors {
 public:
  struct Open {
    std::vector<std::string> ids;  // It is the same transaction as long as one of them stays.
    std::int64_t started = 0;
    bool is_exact = false;  // It stamps nothing before `started`.
    std::string name;       // For people.
  };

  // Sets the bound, the holder, and whether the bound is a guess.
  void apply(const std::vector<Open>& open, std::int64_t unseen, Horizon& horizon);

  // What the last look's bound was.
  [[nodiscard]] std::optional<std::int64_t> last_bound() const { return last_bound_; }

 private:
  struct Floor {
    std::int64_t time = 0;
    bool is_guess = false;
  };

  [[nodiscard]] Floor floor_of(const Open& transaction) const;

  std::map<std::string, Floor> floors_;
  std::optional<std::int64_t> last_unseen_;
  std::optional<std::int64_t> last_bound_;
};

}  // namespace tailrace::sql
