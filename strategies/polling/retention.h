#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "strategies/polling/poller.h"

namespace tailrace::polling {

// Purges an outbox behind the slowest sink, and lets go of a sink whose backlog is past `max_backlog`.
// Used by one thread.
class Retention {
 public:
  Retention(const Capture& capture, const Settings& settings, Outbox& outbox)
      : capture_(capture), settings_(settings), outbox_(outbox) {}

  // Unless it `is_final`, a sink has a few seconds to show that its backlog shrinks.
  void apply(const Head& head, const HeldMarks& held, bool is_final);

 private:
  // The first time that a sink was seen past the limit, since its backlog last shrank.
  struct Excess {
    Deadline since;
    double share = 0;
  };

  [[nodiscard]] bool lets_go(const std::string& sink, double share, bool is_final);

  const Capture& capture_;
  const Settings& settings_;
  Outbox& outbox_;
  Deadline due_by_;
  std::optional<std::uint64_t> purged_;
  std::map<std::string, Excess> excesses_;
  std::set<std::string> warned_;
};

// What follows `mark`, which the outbox must still have. Empty if it does not.
[[nodiscard]] std::optional<Lag> backlog_of(Outbox& outbox, const Head& head, const Mark& mark);

// How much of `max_backlog` that is. 0 without a limit.
[[nodiscard]] double share_of_limit(const Lag& backlog, const Settings& settings);

// For a sink at a mark that the outbox no longer has.
[[nodiscard]] Error lost(const Head& head, const Mark& mark, const Capture& capture);

}  // namespace tailrace::polling
