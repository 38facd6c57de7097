#include "reconcile/comparison.h"

#include <algorithm>

#include "core/backoff.h"
#include "core/thread.h"
#include "reconcile/sieve.h"
#include "reconcile/stopped.h"

namespace tailrace::reconcile {
namespace {

using Outcome = Verdict::Outcome;
using Standing = Suspects::Standing;

constexpr int default_load = 80;
// Their ids fit an errand.
constexpr std::size_t lot_size = 50'000;
constexpr std::int64_t lot_room = std::int64_t{16} << 20U;
// A row that is being changed is looked at this often, with a pause for a running sink to get the change.
constexpr int looks = 3;
constexpr Duration between_looks{1000};
// Stamps often count whole seconds.
constexpr Duration until_the_next_stamp{1020};

// Shorter first, so that numbers are in order.
bool has_earlier_key(const Difference& a, const Difference& b) {
  const auto order = [](const Difference::KeyPart& it) {
    return std::pair(it.value.starts_with('"') ? 0 : it.value.size(), std::string_view(it.value));
  };
  return std::ranges::lexicographical_compare(a.key, b.key, {}, order, order);
}

// Leaves what pending changes cannot make up for.
void discount(std::vector<Difference>& differences, const Touched::Row& pending, bool has_key) {
  if (has_key) differences.clear();
  for (Difference& difference : differences) difference.rows -= std::min(pending.images, difference.rows);
  std::erase_if(differences, [](const Difference& it) { return it.rows == 0; });
}

}  // namespace

// Suspects that one watch covers.
struct Comparison::Lot {
  std::span<const Suspect> suspects;
  std::vector<std::span<const Suspect>> by_table;  // Those that have been looked at.
  Discrepancies found;
  Touched touched;
  std::map<std::size_t, std::string> postponed;
};

Comparison::Comparison(Parts parts, const std::vector<TableName>& tables)
    : parts_(std::move(parts)), pace_(parts_.options.load.value_or(default_load), parts_.stop) {
  const SinkId& sink = parts_.desk.sink();
  for (const TableName& name : tables)
    cases_.push_back({name, {.pipeline = sink.pipeline, .sink = sink.sink, .table = name.text()}});
}

sql::Source& Comparison::connection() {
  if (!connection_) connection_ = parts_.captured.source.open_source(parts_.stop);
  return *connection_;
}

void Comparison::attempt(const std::function<void()>& work) {
  const bool is_done = Backoff(parts_.desk.sink().text(), Backoff::one_shot_patience, parts_.stop).attempt([&] {
    try {
      work();
    } catch (const sql::Failure& failure) {
      connection_.reset();
      if (failure.is_about_a_changed_table()) throw Error(ErrorKind::transient, failure.what());
      throw;
    } catch (...) {
      connection_.reset();
      throw;
    }
  });
  if (!is_done) throw stopped_early();
}

void Comparison::compare(std::vector<std::size_t> tables) {
  for (std::optional<Deadline> deadline; !tables.empty();) {
    std::optional<Checkpoint> checkpoint;
    for (const std::size_t table : tables) {
      attempt([&] {
        std::optional<Checkpoint> known = std::exchange(checkpoint, std::nullopt);
        if (!known) parts_.holdings.catch_up(known.emplace(parts_.desk.checkpoint()));
        sift_table(table, *known);
        checkpoint = std::move(known);
      });
    }
    settle();
    std::erase_if(tables, [&](std::size_t table) { return cases_[table].verdict.outcome != Outcome::postponed; });
    if (tables.empty() || !parts_.desk.is_running()) return;
    if (!deadline) deadline = Clock::now() + parts_.options.patience;
    if (Clock::now() >= *deadline || !sleep_for(between_looks, parts_.stop)) return;
  }
}

void Comparison::compare_confirmed() {
  for (std::size_t table = 0; table < cases_.size(); ++table) {
    if (suspects_.count(table, Standing::confirmed) > 0) cases_[table].verdict.remaining = 0;
  }
  suspects_.reopen();
  settle();
}

void Comparison::postpone(std::size_t table, const std::string& reason) {
  suspects_.forget(table);
  Case& its = cases_[table];
  // What has been found and told stands, and is not told again.
  if (its.verdict.remaining > 0) {
    its.verdict.note = "the rest of it was not compared: " + reason;
    return;
  }
  its.verdict.outcome = Outcome::postponed;
  its.verdict.note = reason;
}

void Comparison::sift_table(std::size_t table, const Checkpoint& checkpoint) {
  Case& its = cases_[table];
  Verdict& verdict = its.verdict;
  suspects_.forget(table);
  verdict.outcome = Outcome::equal;
  verdict.note.clear();
  verdict.remaining = verdict.pending = 0;
  its.is_unlike = its.is_doubtful = false;
  const TableStates::Entry state = checkpoint.position.tables.find(its.name);
  its.is_gone = !state && connection().inspect({&its.name, 1}).empty();
  if (its.is_gone) return;
  try {
    SourceTable source(parts_.captured, connection(), state);
    its.has_key = !source.table().key.empty();
    its.shape = source.shown()->fingerprint;
    const std::unique_ptr<RowSet> target = parts_.holdings.rows_of(source.table());
    its.is_absent = !target;
    Progress progress{Progress::Task::verify, verdict.table, 0, connection().estimate_rows(its.name)};
    const Sifted sifted = sift(source, target.get(), table, suspects_, pace_, [&](std::uint64_t rows) {
      progress.done = rows;
      progress.total = std::max(progress.total, rows);
      parts_.on_progress(progress);
    });
    parts_.on_progress({Progress::Task::verify, verdict.table, sifted.source_rows, sifted.source_rows, true});
    if (its.is_reported) return;
    verdict.source_rows = sifted.source_rows;
    verdict.target_rows = sifted.target_rows;
    if (its.is_absent && sifted.source_rows > 0) verdict.note = "the target has no such table";
  } catch (const Postponed& why) {
    postpone(table, why.what());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::sink) throw;
    suspects_.forget(table);
    its.is_unlike = true;
    verdict.note = error.what();
  }
}

void Comparison::settle() {
  for (int look = 1;; ++look) {
    doubtful_.clear();
    std::optional<Suspect> after;
    for (std::vector<Suspect> lot; !(lot = suspects_.read(Standing::open, after, lot_size)).empty();)
      attempt([&] { after = settle_lot(lot); });
    const bool is_settled = suspects_.read(Standing::open, std::nullopt, 1).empty();
    if (is_settled || look == looks || !parts_.desk.is_running() || !sleep_for(between_looks, parts_.stop)) break;
  }
  for (const std::size_t table : doubtful_) cases_[table].is_doubtful = true;
  std::optional<Suspect> after;
  for (std::vector<Suspect> lot; !(lot = suspects_.read(Standing::open, after, lot_size)).empty();) {
    for (const Suspect& suspect : lot) {
      if (!after || after->id != suspect.id) ++cases_[suspect.table].verdict.pending;
      suspects_.acquit(after.emplace(suspect));
    }
  }
}

Suspect Comparison::settle_lot(const std::vector<Suspect>& suspects) {
  std::vector<RowId> ids;
  std::ranges::transform(suspects, std::back_inserter(ids), &Suspect::id);
  std::unique_ptr<Watch> watch = parts_.desk.watch(ids);
  const Checkpoint checkpoint = parts_.desk.checkpoint();
  parts_.holdings.catch_up(checkpoint);
  Lot lot{suspects};
  recheck(lot, checkpoint);
  if (parts_.captured.stamps && !lot.found.empty()) {
    // A scan does not see a row that goes back to an earlier state under the same stamp. From here on none can.
    if (!sleep_for(until_the_next_stamp, parts_.stop)) throw stopped_early();
    note_moved(lot, checkpoint);
  }
  if (!lot.found.empty()) {
    Touched touched = watch->finish();
    touched.rows.merge(lot.touched.rows);
    lot.touched = std::move(touched);
  }
  watch.reset();
  // A row can come and go between two scans for stamps, and MySQL logs a change a moment before it shows.
  note_moved(lot, checkpoint);
  judge(lot);
  return lot.by_table.back().back();
}

void Comparison::note_moved(Lot& lot, const Checkpoint& checkpoint) {
  const auto differs = [&](const Suspect& it) {
    return lot.found.contains(it.id) && !lot.touched.rows.contains(it.id);
  };
  for (const std::span<const Suspect> group : lot.by_table) {
    const std::size_t table = group.front().table;
    if (!cases_[table].has_key || lot.postponed.contains(table) || std::ranges::none_of(group, differs)) continue;
    try {
      SourceTable source(parts_.captured, connection(), checkpoint.position.tables.find(cases_[table].name));
      for (const RowId id : Recheck(source, nullptr, pace_).moved(group, lot.found)) lot.touched.rows.try_emplace(id);
    } catch (const Postponed& why) {
      lot.postponed[table] = why.what();
    }
  }
}

void Comparison::recheck(Lot& lot, const Checkpoint& checkpoint) {
  std::int64_t room = lot_room;
  for (std::span<const Suspect> rest = lot.suspects; !rest.empty() && room > 0;) {
    const std::size_t table = rest.front().table;
    const auto end = std::ranges::find_if(rest, [&](const Suspect& it) { return it.table != table; });
    std::span<const Suspect> group(rest.begin(), end);
    try {
      SourceTable source(parts_.captured, connection(), checkpoint.position.tables.find(cases_[table].name));
      if (source.shown()->fingerprint != cases_[table].shape) throw Postponed("it has just been altered");
      const std::unique_ptr<RowSet> target = parts_.holdings.rows_of(source.table());
      group = group.first(Recheck(source, target.get(), pace_).look_at(group, lot.found, room));
    } catch (const Postponed& why) {
      lot.postponed[table] = why.what();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::sink) throw;
      lot.postponed[table] = error.what();
    }
    lot.by_table.push_back(group);
    rest = rest.subspan(group.size());
  }
}

void Comparison::judge(const Lot& lot) {
  const Touched& touched = lot.touched;
  for (const std::span<const Suspect> group : lot.by_table) {
    const std::size_t table = group.front().table;
    Case& its = cases_[table];
    const auto differs = [&](const Suspect& it) { return lot.found.contains(it.id); };
    if (const auto why = lot.postponed.find(table); why != lot.postponed.end()) {
      postpone(table, why->second);
      continue;
    }
    if (touched.tables.contains(its.name) && std::ranges::any_of(group, differs)) {
      postpone(table, "a change to the table as a whole has yet to reach the sink");
      continue;
    }
    std::vector<Difference> differences;
    for (std::optional<RowId> last; const Suspect& suspect : group) {
      if (std::exchange(last, suspect.id) == suspect.id) continue;
      if (!differs(suspect)) {
        suspects_.acquit(suspect);
        continue;
      }
      std::vector<Difference> certain = lot.found.at(suspect.id).differences;
      if (const auto touch = touched.rows.find(suspect.id); touch != touched.rows.end()) {
        if (!touch->second.is_replaced) doubtful_.insert(table);
        discount(certain, touch->second, its.has_key);
      }
      if (!certain.empty()) suspects_.confirm(suspect);
      std::ranges::move(certain, std::back_inserter(differences));
    }
    std::ranges::sort(differences, has_earlier_key);
    for (Difference& difference : differences) count(its, std::move(difference));
  }
}

void Comparison::count(Case& table, Difference difference) const {
  Verdict& verdict = table.verdict;
  verdict.remaining += difference.rows;
  if (table.is_reported) return;
  if (difference.kind == Difference::Kind::missing) verdict.missing += difference.rows;
  if (difference.kind == Difference::Kind::extra) verdict.extra += difference.rows;
  if (difference.kind == Difference::Kind::different) verdict.different += difference.rows;
  difference.pipeline = verdict.pipeline;
  difference.sink = verdict.sink;
  difference.table = verdict.table;
  if (parts_.options.on_difference) parts_.options.on_difference(difference);
}

}  // namespace tailrace::reconcile
