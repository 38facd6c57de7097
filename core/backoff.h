#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "core/trouble.h"
#include "core/units.h"
#include "tailrace/error.h"

namespace tailrace {

// For an Error that DDL may have caused, by coming between a look at the catalog and a query.
class Overtakable {
 public:
  virtual ~Overtakable() = default;
  [[nodiscard]] virtual bool is_about_a_changed_table() const = 0;
};

// The one retry policy: only transient errors are retried, after a pause that doubles, with jitter.
class Backoff {
 public:
  // How long a one-shot command goes on trying.
  static constexpr Duration one_shot_patience = std::chrono::seconds(15);

  // Without `patience` it never gives up. `subject` starts each log message. `trouble` counts the retries.
  Backoff(std::string subject, std::optional<Duration> patience, std::stop_token stop, Trouble* trouble = nullptr);

  // Pauses before the next try, and returns false if a stop came instead.
  // Throws `error` if it is not transient, or failures have outlasted the patience.
  [[nodiscard]] bool retry(const Error& error);

  // The operation works again.
  void reset() { failures_ = 0; }

  // Calls `operation` until it returns. False if a stop came first. One that DDL has overtaken is repeated at once.
  template <typename Operation>
  [[nodiscard]] bool attempt(const Operation& operation) {
    for (int overtakings = 0;;) {
      try {
        operation();
        reset();
        return true;
      } catch (const Error& error) {
        if (is_overtaken(error) && ++overtakings <= most_overtakings) continue;
        if (!retry(error)) return false;
      }
    }
  }

 private:
  // Then the table is taken to be missing for good.
  static constexpr int most_overtakings = 3;

  [[nodiscard]] static bool is_overtaken(const Error& error);

  std::string subject_;
  std::optional<Duration> patience_;
  std::stop_token stop_;
  Trouble* trouble_;
  unsigned failures_ = 0;
  Deadline first_failure_;
};

}  // namespace tailrace
