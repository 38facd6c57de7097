#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "strategies/timestamp/tracker.h"

namespace tailrace::timestamp {

// Compares a whole table with its key index, a slice at a time, while polls go on in between.
//
// The index is not in the table's order, whose collation only the server knows. So each key of the table is added to
// one of many sums, and each key of the index taken from it. A key whose sum is not then zero may have vanished, and
// the table is asked for it.
class Sweep {
 public:
  Sweep(Tracker& tracker, polling::Journal& journal, sql::Source& source)
      : tracker_(tracker), journal_(journal), source_(source) {}

  [[nodiscard]] Tracker& tracker() { return tracker_; }
  // False once it is done.
  [[nodiscard]] bool slice();
  // How long its slices have taken.
  [[nodiscard]] Clock::duration work() const { return work_; }

 private:
  enum class Stage : std::uint8_t { rows, keys, suspects, done };

  void read_rows();
  void read_keys();
  void ask_for(std::span<const std::string> keys);
  [[nodiscard]] std::uint64_t& sum_of(std::uint64_t hash) { return sums_[hash % sums_.size()]; }

  Tracker& tracker_;
  polling::Journal& journal_;
  sql::Source& source_;
  Stage stage_ = Stage::rows;
  std::string after_;
  std::size_t limit_ = sql::Scan::first_limit;
  std::vector<std::uint64_t> sums_ = std::vector<std::uint64_t>(std::size_t{1} << 18U);
  Clock::duration work_{};
};

}  // namespace tailrace::timestamp
