#include "core/backoff.h"

#include <algorithm>

#include "core/hash.h"
#include "core/log.h"
#include "core/thread.h"

namespace tailrace {

Backoff::Backoff(std::string subject, std::optional<Duration> patience, std::stop_token stop, Trouble* trouble)
    : subject_(std::move(subject)), patience_(patience), stop_(std::move(stop)), trouble_(trouble) {}

bool Backoff::is_overtaken(const Error& error) {
  const auto* const overtakable = dynamic_cast<const Overtakable*>(&error);
  return overtakable != nullptr && overtakable->is_about_a_changed_table();
}

bool Backoff::retry(const Error& error) {
  if (error.kind() != ErrorKind::transient) throw Error(error);
  if (stop_.stop_requested()) return false;
  if (failures_ == 0) first_failure_ = Clock::now();
  if (patience_ && Clock::now() - first_failure_ >= *patience_) {
    throw error.within(fmt::format("gave up after {} tries", failures_ + 1));
  }
  if (trouble_ != nullptr) trouble_->retries(error);
  const std::uint64_t ceiling = std::min<std::uint64_t>(200U << std::min(failures_++, 8U), 10'000);
  const Duration pause((ceiling / 2) + (random64() % (ceiling / 2)));
  log::warn("{}{}{}; trying again in {}", subject_, subject_.empty() ? "" : ": ", error.what(), format_duration(pause));
  return sleep_for(pause, stop_);
}

}  // namespace tailrace
