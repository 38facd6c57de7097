#include "strategies/timestamp/tracker.h"

#include <algorithm>

#include "core/hash.h"
#include "core/packing.h"

namespace tailrace::timestamp {
namespace {

// Passes take at most a tenth of the time.
constexpr int rest_per_pass = 10;
// How far around the present a poll between two passes reads.
constexpr Micros nearby = 2 * second;

Micros micros(Duration duration) { return duration.count() * 1000; }

void pack(Packer& out, std::optional<Micros> time) { out.flag(time.has_value()).signed_number(time.value_or(0)); }

std::optional<Micros> unpack(Unpacker& in) {
  const bool is_there = in.flag();
  const Micros time = in.signed_number();
  return is_there ? std::optional(time) : std::nullopt;
}

}  // namespace

Tracker::Tracker(polling::Journal& journal, polling::TableWatch& watch, polling::Watched& table, sql::Source& source,
                 Options options)
    : journal_(journal), watch_(watch), table_(table), source_(source), options_(std::move(options)) {
  if (!table.own.empty()) load();
}

void Tracker::load() {
  Unpacker in(table_.own);
  notes_ = {.is_primed = in.flag(),
            .primed_up_to = std::string(in.text()),
            .watermark = unpack(in),
            .lowest_stamp = in.signed_number()};
  if (in.flag())
    notes_.pass = {
        .bound = in.signed_number(), .from = in.signed_number(), .range = in.number(), .after = std::string(in.text())};
  notes_.resends = in.flag();
  notes_.highest_remembered = unpack(in);
  notes_.sweep_due_ms = in.signed_number();
  notes_.column = in.text();
  notes_.salt = in.number();
}

void Tracker::save(bool is_urgent) {
  Packer out;
  pack(out.flag(notes_.is_primed).text(notes_.primed_up_to), notes_.watermark);
  out.signed_number(notes_.lowest_stamp).flag(notes_.pass.has_value());
  if (const std::optional<Pass>& pass = notes_.pass)
    out.signed_number(pass->bound).signed_number(pass->from).number(pass->range).text(pass->after);
  pack(out.flag(notes_.resends), notes_.highest_remembered);
  table_.own = out.signed_number(notes_.sweep_due_ms).text(notes_.column).number(notes_.salt).bytes();
  watch_.save(table_, is_urgent);
}

void Tracker::update() {
  if (!table_.facts) return;
  const bool has_changed = !table_.is_as_told();
  auto stamped = std::make_unique<StampedTable>(*table_.facts, *table_.seen.shape, options_);
  if (!stamped_ || stamped->by_key() != stamped_->by_key() || stamped->paging_index() != stamped_->paging_index() ||
      stamped->is_indexed() != stamped_->is_indexed() ||
      stamped->is_stamped_by_server() != stamped_->is_stamped_by_server()) {
    stamped_ = std::move(stamped);
  }
  // The place that a pass has reached means nothing in another column.
  const Column& stamp = stamped_->stamp_column();
  if (std::exchange(notes_.column, stamp.name + " " + stamp.type) != notes_.column) notes_.pass.reset();
  if (has_changed) follow_change();
  table_.is_ready = notes_.is_primed;
  if (table_.fills.empty()) return;
  watch_.check_fills(table_, *source_.scan(stamped_->by_key()),
                     [&](const Value* row) { offer({&row, 1}, Sending::all, dusk); });
}

void Tracker::follow_change() {
  const TablePtr told = table_.told.shape;
  std::string replacement = polling::TableWatch::replacement(table_);
  if (table_.told.storage.file != table_.seen.storage.file) replacement = "it was truncated or rewritten";
  std::string reason = polling::TableWatch::rewriting(table_);
  watch_.settle(table_, source_);
  const bool has_new_key = !told->has_key_of(*table_.told.shape);
  if (has_hard_deletes() && !has_new_key) {
    // The sweep finds whatever has happened.
    if (!replacement.empty() || !reason.empty() || told != table_.told.shape) notes_.sweep_due_ms = 0;
    // A column that is renamed, or takes another's place, leaves the same values in the same order. Sinks hold others.
    if (!table_.fills.empty() || !reason.empty()) notes_.salt = random64() << 1U;
    table_.fills.clear();
  } else if (notes_.is_primed && (!reason.empty() || !replacement.empty() || (has_new_key && has_hard_deletes()))) {
    if (reason.empty()) reason = replacement.empty() ? "its key has changed" : replacement;
    watch_.tell_unlogged(table_, reason);
  }
  if (has_new_key) {
    journal_.clear_index(table_.index);
    notes_.pass.reset();
    notes_.primed_up_to.clear();
    notes_.is_primed &= !has_hard_deletes();
  }
  save(true);
}

Micros Tracker::bound_of(const sql::Horizon& horizon) {
  Micros bound = horizon.bound;
  if (horizon.lags) bound = std::min(bound, format_ ? stamped_->newest(source_, *format_, horizon.now) : dawn);
  return bound - micros(stamped_->overlap(horizon));
}

void Tracker::prime(const sql::Horizon& horizon) {
  format_ = stamped_->format(source_, horizon);
  if (!notes_.watermark) {
    notes_.watermark = bound_of(horizon);
    notes_.lowest_stamp = dusk;
  }
  if (has_hard_deletes()) {
    Arena arena;
    const sql::Scan::Page page =
        source_.scan(stamped_->by_key())->read_page({.limit = limit_, .after = notes_.primed_up_to}, arena);
    limit_ = page.next_limit;
    offer(page.rows, Sending::nothing);
    notes_.primed_up_to = page.is_last ? "" : page.resume_key;
    notes_.is_primed = page.is_last;
  } else {
    pass(horizon, Sending::nothing);
    notes_.is_primed = true;
  }
  table_.is_ready = notes_.is_primed;
  save(true);
}

void Tracker::poll(const sql::Horizon& horizon, bool thorough) {
  if (!thorough && !horizon.version.empty() && horizon.version == passed_version_) return;
  format_ = stamped_->format(source_, horizon);
  const Deadline start = Clock::now();
  const Micros last = std::exchange(polled_at_, horizon.now);
  if (thorough || start >= pass_due_by_) {
    // One that was broken off has not seen what has come since, behind the place that it had reached.
    if (notes_.pass) pass(horizon, notes_.resends ? Sending::all : Sending::changed);
    pass(horizon, notes_.resends ? Sending::all : Sending::changed);
    pass_due_by_ = Clock::now() + (rest_per_pass * (Clock::now() - start));
    passed_version_ = horizon.version;
    save(thorough);
  } else if (format_ && stamped_->is_indexed()) {
    const Micros from = std::max(format_->lowest(last - nearby, horizon.now), notes_.lowest_stamp);
    Arena arena;
    for (const sql::Scan::Bounds& bounds :
         format_->ranges(from, format_->lowest(horizon.now + nearby, horizon.now), arena)) {
      read(bounds, "", Sending::changed, dawn, [&](const std::string& /*after*/) { save(false); });
    }
  }
}

void Tracker::pass(const sql::Horizon& horizon, Sending sending) {
  if (!format_) return;
  const StampFormat format = *format_;
  const Micros watermark = notes_.watermark.value_or(dawn);
  const auto start = [&] {
    const Micros lowest = format.lowest(watermark, horizon.now);
    // The last pass has noted where it was safe to go on, unless there was none or the watermark has gone back.
    if (lowest >= notes_.lowest_stamp && !notes_.resends) return notes_.lowest_stamp;
    return std::min(notes_.lowest_stamp, lowest - format.seasonal_slack(watermark, horizon));
  };
  Pass pass = notes_.pass ? *notes_.pass
                          : Pass{.bound = horizon.is_guess ? watermark : std::max(watermark, bound_of(horizon)),
                                 .from = start()};
  const Micros at_bound = format.lowest(pass.bound, horizon.now);
  const Micros remembered =
      std::min(at_bound, std::max(pass.from, at_bound - format.seasonal_slack(pass.bound, horizon)));
  Arena arena;
  const std::vector<sql::Scan::Bounds> ranges = format.ranges(pass.from, dusk, arena);
  for (; pass.range < ranges.size(); ++pass.range, pass.after.clear()) {
    read(ranges[pass.range], pass.after, sending, remembered, [&](const std::string& after) {
      pass.after = after;
      notes_.pass = pass;
      save(false);
    });
  }
  notes_.pass.reset();
  notes_.resends = false;
  notes_.watermark = pass.bound;
  notes_.lowest_stamp = remembered;
  if (has_hard_deletes() || !notes_.highest_remembered || remembered <= pass.from) return;
  if (*notes_.highest_remembered < remembered) {
    journal_.clear_index(table_.index);
    notes_.highest_remembered.reset();
  } else {
    journal_.prune_index(table_.index, remembered);
  }
}

void Tracker::read(const sql::Scan::Bounds& bounds, const std::string& after, Sending sending, Micros remembered,
                   const std::function<void(const std::string&)>& on_page) {
  const std::unique_ptr<sql::Scan> scan = source_.scan(stamped_->by_stamp());
  const std::optional<std::string>& index = stamped_->paging_index();
  const auto select = [&](const std::string& from) {
    scan->select(
        {.bounds = bounds, .limit = index ? limit_ : 0, .after = index ? from : "", .index = index.value_or("")});
  };
  select(after);
  for (Arena arena;; arena.clear()) {
    const sql::Scan::Page page = index ? scan->collect_page(limit_, arena) : scan->read_more(arena);
    limit_ = page.is_last || !index ? sql::Scan::first_limit : page.next_limit;
    // The server reads the next page while this one is worked on.
    if (index && !page.is_last) select(page.resume_key);
    offer(page.rows, sending, remembered);
    on_page(page.resume_key);
    if (page.is_last) return;
    if (journal_.is_full()) journal_.commit();
  }
}

std::uint64_t Tracker::hash_of(const Value* row) const {
  return journal_.masks().hash(table_.told.shape, row) ^ notes_.salt;
}

void Tracker::offer(std::span<const Value* const> rows, Sending sending, Micros remembered) {
  const TablePtr& shape = table_.told.shape;
  if (has_hard_deletes()) remembered = dawn;
  const bool may_be_known = notes_.highest_remembered && sending != Sending::nothing;
  std::vector<std::string> keys(may_be_known ? rows.size() : 0);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = packed_key(*shape, rows[i]);
  const std::vector<std::uint64_t> known =
      may_be_known ? journal_.look_up(table_.index, keys) : std::vector<std::uint64_t>(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Value* const row = rows[i];
    const Micros stamp = format_ ? format_->stamp_of(stamped_->stamp_of(row)) : dawn;
    const bool is_remembered = stamp >= remembered || known[i] != 0;
    std::uint64_t hash = deleted;
    if (!stamped_->is_deleted(row)) hash = is_remembered ? hash_of(row) : 1;
    if ((hash == known[i] && sending != Sending::all) || (known[i] == 0 && sending == Sending::known_and_changed))
      continue;
    const bool is_dated = format_ && stamp > 0 && stamp < dusk;
    if (sending != Sending::nothing)
      send(row, is_dated ? std::optional(format_->instant_of(stamp) / 1000) : std::nullopt);
    if (is_remembered) remember(packed_key(*shape, row), hash, stamp);
  }
}

void Tracker::revive(std::span<const Value* const> rows) {
  const TablePtr& shape = table_.told.shape;
  for (const Value* const row : rows) {
    journal_.events().add_row(shape, Op::update, nullptr, row, std::nullopt);
    if (has_hard_deletes()) remember(packed_key(*shape, row), hash_of(row), dawn);
  }
  if (!rows.empty()) rewind(has_hard_deletes() ? dusk : dawn, !has_hard_deletes());
}

void Tracker::send(const Value* row, std::optional<std::int64_t> ts_ms) {
  const TablePtr& shape = table_.told.shape;
  if (!stamped_->is_deleted(row)) {
    journal_.events().add_row(shape, Op::update, nullptr, row, ts_ms);
    return;
  }
  std::vector<Value> key(shape->columns.size());
  for (const KeyPart& part : shape->key) key[part.column] = row[part.column];
  journal_.events().add_row(shape, Op::remove, key.data(), nullptr, ts_ms);
}

void Tracker::remember(std::string key, std::uint64_t hash, Micros stamp) {
  // Nothing is ever pruned from an index of all rows, and a zero takes no room.
  if (has_hard_deletes()) stamp = 0;
  journal_.put_key(table_.index, std::move(key), Outbox::Known{.hash = hash, .stamp = stamp});
  const bool was_empty = !notes_.highest_remembered;
  notes_.highest_remembered = std::max(stamp, notes_.highest_remembered.value_or(dawn));
  if (was_empty) save(true);
}

void Tracker::rewind(Micros instant, bool resend) {
  notes_.watermark = std::min(instant, notes_.watermark.value_or(instant));
  notes_.pass.reset();
  notes_.resends |= resend;
  notes_.sweep_due_ms = 0;
  pass_due_by_ = {};
  passed_version_.clear();
  save(true);
}

void Tracker::set_sweep_due(std::int64_t ms) {
  notes_.sweep_due_ms = ms;
  save(false);
}

}  // namespace tailrace::timestamp
