#include "strategies/log/mysql/prepared_search.h"

#include <ranges>
#include <utility>

#include "core/log.h"

namespace tailrace::mysql {
namespace {

// For each transaction.
constexpr std::size_t most_found_in_memory = 32U << 10U;

}  // namespace

HeldPtr PreparedSearch::read(const std::string& xid, const Mark& start, LogOffset end) {
  if (start.server != server_.identity()) return nullptr;
  std::optional<Findings> findings = scan(start, end);
  return findings ? std::move(findings->undecided[xid]) : nullptr;
}

HeldPtr PreparedSearch::search(const std::string& xid) {
  LogOffset end = searched_from_.value_or(reader_.cursor());
  const LogFiles files = server_.files();
  for (const LogFiles::Entry& file : std::views::reverse(files.entries)) {
    if (found_.undecided.contains(xid)) break;
    const LogOffset start = LogOffset::of(file.name, 0);
    if (start >= end) continue;
    log::info("looking in {} for the rows of an XA transaction that has committed", file.name);
    std::optional<Findings> earlier =
        scan({.server = server_.identity(), .file = file.name, .offset = LogOffset::first_event}, end);
    if (!earlier) break;
    for (auto& [name, events] : earlier->undecided) {
      if (found_.decided.erase(name) > 0) continue;
      found_.undecided.try_emplace(name, std::move(events));
    }
    found_.decided.merge(earlier->decided);
    searched_from_ = end = start;
  }
  auto node = found_.undecided.extract(xid);
  return node ? std::move(node.mapped()) : nullptr;
}

std::optional<PreparedSearch::Findings> PreparedSearch::scan(const Mark& start, LogOffset end) {
  using Step = LogReader::Step;
  Findings findings;
  try {
    const std::unique_ptr<LogReader> reader = server_.read_from(start);
    HeldPtr current;
    while (reader->in_transaction() || reader->cursor() < end) {
      const Step step = reader->next(Deadline::max());
      if (step == Step::begin) current = std::make_unique<HeldTransaction>(server_.dialect(), captures_);
      if (step == Step::statement || step == Step::table_map || step == Step::rows || step == Step::rollback) {
        if (reader->transaction().is_xa) current->take(step, *reader);
      } else if (step == Step::prepare) {
        if (current->spool().bytes_in_memory() > most_found_in_memory) current->spool().spill();
        findings.undecided[reader->xid()] = std::exchange(current, nullptr);
      } else if ((step == Step::commit_prepared || step == Step::rollback_prepared) && reader->cursor() < end) {
        if (findings.undecided.erase(reader->xid()) == 0) findings.decided.insert(reader->xid());
      }
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::data_loss) throw;
    return std::nullopt;
  }
  return findings;
}

}  // namespace tailrace::mysql
