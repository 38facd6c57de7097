#include "strategies/polling/retention.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"

namespace tailrace::polling {
namespace {

constexpr std::chrono::seconds interval{1};
constexpr std::chrono::seconds grace{5};

}  // namespace

std::optional<Lag> backlog_of(Outbox& outbox, const Head& head, const Mark& mark) {
  if (mark.server != head.epoch) return std::nullopt;
  if (mark.offset == head.end.items) return Lag{.changes = 0};
  const std::optional<Outbox::Entry> next = outbox.first(mark.offset);
  if (!next || next->start.items != mark.offset || mark.offset > head.end.items) return std::nullopt;
  return Lag{.bytes = head.end.bytes - next->start.bytes,
             .age = Duration(std::max<std::int64_t>(0, now_ms() - next->made_ms)),
             .changes = head.end.items - mark.offset};
}

double share_of_limit(const Lag& backlog, const Settings& settings) {
  const auto share = [](std::uint64_t amount, std::optional<std::uint64_t> limit) {
    return limit ? static_cast<double>(amount) / static_cast<double>(*limit) : 0;
  };
  return std::max(share(backlog.bytes, settings.max_backlog_bytes),
                  share(backlog.changes.value_or(0), settings.max_backlog_changes));
}

Error lost(const Head& head, const Mark& mark, const Capture& capture) {
  return {ErrorKind::data_loss,
          mark.server == head.epoch
              ? "the changes that follow its position are gone: its backlog outgrew max_backlog, or it had been dropped"
              : "its position belongs to an outbox that the state no longer has",
          {"it needs a new snapshot: " + capture.command("position", "reset") + " --sink NAME"}};
}

void Retention::apply(const Head& head, const HeldMarks& held, bool is_final) {
  if (!is_final && Clock::now() < due_by_) return;
  due_by_ = Clock::now() + interval;
  std::uint64_t needed = head.end.items;
  for (const auto& [sink, mark] : held) {
    // A sink may have moved past the end that we were told of.
    if (mark.server == head.epoch && mark.offset >= head.end.items) {
      excesses_.erase(sink);
      continue;
    }
    const std::optional<Lag> backlog = backlog_of(outbox_, head, mark);
    if (!backlog) continue;
    const double share = share_of_limit(*backlog, settings_);
    const std::string fact = fmt::format(R"(pipeline "{}", sink "{}" is {} ({}) behind)", capture_.pipeline, sink,
                                         counted(backlog->changes.value_or(0), "change"), format_size(backlog->bytes));
    if (share < 0.5) warned_.erase(sink);
    if (share >= 0.5 && warned_.insert(sink).second) log::warn("{}; past max_backlog tailrace will let go of it", fact);
    if (lets_go(sink, share, is_final)) {
      log::write(
          Severity::error,
          fmt::format(
              "{}, which is past max_backlog, so tailrace lets go of it\n  it needs a new snapshot: {} --sink {}", fact,
              capture_.command("position", "reset"), shell_word(sink)));
    } else {
      needed = std::min(needed, mark.offset);
    }
  }
  if (purged_ != needed && outbox_.first(0).value_or(Outbox::Entry{.start = head.end}).start.items < needed)
    outbox_.purge(needed);
  purged_ = needed;
}

bool Retention::lets_go(const std::string& sink, double share, bool is_final) {
  if (share <= 1) {
    excesses_.erase(sink);
    return false;
  }
  const Excess now{.since = Clock::now(), .share = share};
  Excess& first = excesses_.try_emplace(sink, now).first->second;
  if (share < first.share) first = now;
  return is_final || now.since - first.since >= grace;
}

}  // namespace tailrace::polling
