#include "sql/horizon.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "sql/session.h"

namespace tailrace::sql {
namespace {

// Between a statement's reading of the clock and its showing in the server's views.
constexpr std::int64_t margin = 1'000'000;
// How long a statement is taken to have waited before its transaction began, where there is no knowing.
constexpr std::int64_t guessed_wait = 600'000'000;

}  // namespace

std::string offset_text(std::int64_t seconds) {
  return fmt::format("{}{:02}:{:02}", seconds < 0 ? '-' : '+', std::abs(seconds) / 3600, std::abs(seconds) / 60 % 60);
}

void Horizon::set_zone(std::span<const std::string> offsets) {
  const auto [lowest, highest] = std::ranges::minmax_element(offsets, {}, number_of);
  const std::int64_t today = number_of(offsets[0]);
  zone = offset_text(today);
  if (*lowest != *highest) seasons = {today, number_of(*lowest), number_of(*highest), offsets[0] != offsets[1]};
}

Floors::Floor Floors::floor_of(const Open& transaction) const {
  if (transaction.is_exact) return {.time = transaction.started};
  std::optional<Floor> lowest;
  for (const std::string& id : transaction.ids) {
    const auto known = floors_.find(id);
    if (known != floors_.end() && (!lowest || known->second.time < lowest->time)) lowest = known->second;
  }
  if (lowest) return *lowest;
  if (last_unseen_) return {.time = std::min(transaction.started, *last_unseen_)};
  return {.time = transaction.started - guessed_wait, .is_guess = true};
}

void Floors::apply(const std::vector<Open>& open, std::int64_t unseen, Horizon& horizon) {
  std::map<std::string, Floor> floors;
  std::int64_t bound = unseen;
  for (const Open& transaction : open) {
    const Floor floor = floor_of(transaction);
    for (const std::string& id : transaction.ids) floors[id] = floor;
    horizon.is_guess |= floor.is_guess;
    if (floor.time >= bound) continue;
    bound = floor.time;
    horizon.holder = transaction.name;
  }
  floors_ = std::move(floors);
  last_unseen_ = unseen;
  last_bound_ = bound;
  horizon.bound = bound - margin;
}

}  // namespace tailrace::sql
