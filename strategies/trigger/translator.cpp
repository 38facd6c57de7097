#include "strategies/trigger/translator.h"

#include <algorithm>
#include <utility>

#include "core/hash.h"
#include "strategies/trigger/doubts.h"

namespace tailrace::trigger {
namespace {

using ShadowOp = sql::ShadowRow::Op;

constexpr std::size_t most_recent_rows = 500'000;

Op op_of(ShadowOp op) {
  if (op == ShadowOp::insert) return Op::insert;
  return op == ShadowOp::update ? Op::update : Op::remove;
}

bool is_written_alike(const Column& a, const Column& b) { return a.type == b.type && a.is_masked() == b.is_masked(); }

bool is_decoded(const sql::ShadowRow& row, const Value* before, const Value* after) {
  return (before == nullptr) == (row.op == ShadowOp::insert) && (after == nullptr) == (row.op == ShadowOp::remove);
}

// What the absent values of an image mean.
struct Absence {
  bool is_any = false;
  bool matters = false;  // The table still has the column.
  bool in_key = false;

  void add(const polling::Watched& table, const Value* image) {
    const Table& shape = *table.told.shape;
    for (std::size_t i = 0; image != nullptr && i < shape.columns.size(); ++i) {
      if (!image[i].is_absent()) continue;
      is_any = true;
      matters |= table.facts && table.seen.find(table.told, i);
      in_key |= std::ranges::find(shape.key, i, &KeyPart::column) != shape.key.end();
    }
  }
};

}  // namespace

Translator::Track& Translator::track_of(polling::Watched& table) {
  const auto [entry, is_new] = tracks_.try_emplace(sql::table_number(table.name()));
  Track& track = entry->second;
  track.table = &table;
  if (!is_new || table.own.empty()) return track;
  Unpacker in(table.own);
  track.is_new = in.flag();
  track.layout = in.number();
  track.prior_layout = in.number();
  if (in.flag()) track.prior = polling::Sighting::unpack(in);
  for (unsigned& generation : track.generations) generation = static_cast<unsigned>(in.number());
  track.generation = static_cast<unsigned>(in.number());
  track.identity = in.text();
  track.unique_rules = in.texts();
  track.has_doubts = in.flag();
  return track;
}

void Translator::save(const Track& track) {
  Packer out;
  out.flag(track.is_new).number(track.layout).number(track.prior_layout).flag(track.prior.has_value());
  if (track.prior) track.prior->pack(out);
  for (const unsigned generation : track.generations) out.number(generation);
  out.number(track.generation).text(track.identity).texts(track.unique_rules).flag(track.has_doubts);
  if (std::exchange(track.table->own, out.bytes()) != out.bytes()) watch_.save(*track.table);
}

void Translator::miss(Track& track, const std::string& reason) {
  if (reason.empty() || track.is_new || std::exchange(track.has_told_gap, true)) return;
  watch_.tell_unlogged(*track.table, reason);
  has_news_ = true;
}

bool Translator::is_settled(const Track& track) {
  return !track.is_new && !track.has_doubts && !track.has_told_gap && track.layout == track.seen_layout &&
         track.table->fills.empty() && track.table->is_as_told();
}

void Translator::update(polling::Watched& table, const Standing* standing) {
  Track& track = track_of(table);
  table.is_ready = standing != nullptr && standing->is_sound;
  has_news_ |= !table.facts;
  if (standing == nullptr || !table.facts) return;
  track.seen_layout = standing->build.layout;
  if (table.own.empty()) track.layout = track.seen_layout;
  if (track.layout == track.seen_layout) track.unique_rules = table.facts->unique_rules;
  const auto is_new_rule = [&](const std::string& rule) {
    return std::ranges::find(track.unique_rules, rule) == track.unique_rules.end();
  };
  track.lacks_unique_rule = std::ranges::any_of(table.facts->unique_rules, is_new_rule);
  miss(track, polling::TableWatch::replacement(table));
  miss(track, polling::TableWatch::rewriting(table));
  if (standing->is_sound) {
    // Only tailrace makes a new generation, and it leaves no gap without saying so.
    const unsigned generation = standing->build.generation;
    const bool is_comparable = generation == track.generation && !track.identity.empty() && !standing->identity.empty();
    if (is_comparable && track.identity != standing->identity)
      miss(track, "its triggers were switched off, or dropped and made again");
    if (generation < std::max(track.generation, std::ranges::max(track.generations))) {
      track.generations = {};
      miss(track, "its triggers are older ones, as after a restore from a backup");
    }
    track.generation = generation;
    track.identity = standing->identity;
    has_news_ |= !is_settled(track);
  }
  save(track);
}

void Translator::note_gap(polling::Watched& table, const std::string& reason) { miss(track_of(table), reason); }

bool Translator::is_surprised_by(const sql::ShadowPiece& piece, Arena& arena) {
  std::map<std::uint64_t, const sql::ShadowRow*> last;
  for (const sql::ShadowRow& row : piece.rows) last[row.build.table] = &row;
  return std::ranges::any_of(last, [&](const auto& entry) {
    const auto found = tracks_.find(entry.first);
    const sql::ShadowRow& row = *entry.second;
    if (found == tracks_.end() || row.op == ShadowOp::gap) return true;
    Track& track = found->second;
    if (row.build.layout != track.layout)
      return row.build.layout != track.seen_layout && row.build.layout != track.prior_layout;
    if (row.op == ShadowOp::truncate) return false;
    Absence absence;
    absence.add(*track.table, decode(track, track.layout, row.op == ShadowOp::insert ? row.after : row.before, arena));
    return absence.matters;
  });
}

bool Translator::is_twin(Track& track, const sql::ShadowRow& row) {
  unsigned& newest =
      track.generations.at(static_cast<std::size_t>(op_of(row.op)) - static_cast<std::size_t>(Op::insert));
  if (row.build.generation <= newest) return row.build.generation < newest;
  newest = row.build.generation;
  save(track);
  return false;
}

const Value* Translator::decode(Track& track, std::uint64_t layout, std::string_view image, Arena& arena) {
  const polling::Sighting& told = track.table->told;
  if (layout == track.layout) {
    if (!track.decoder) track.decoder = shadow_.decoder(*told.shape);
    return track.decoder(image, arena);
  }
  if (layout != track.prior_layout || !track.prior) return nullptr;
  const polling::Sighting& prior = *track.prior;
  if (!track.prior_decoder) track.prior_decoder = shadow_.decoder(*prior.shape);
  const Value* const old = track.prior_decoder(image, arena);
  if (old == nullptr) return nullptr;
  auto* const values = arena.allocate<Value>(told.columns.size());
  for (std::size_t i = 0; i < told.columns.size(); ++i) {
    const std::optional<std::size_t> origin = prior.find(told, i);
    values[i] =
        origin && is_written_alike(prior.shape->columns[*origin], told.shape->columns[i]) ? old[*origin] : Value();
  }
  return values;
}

bool Translator::begin_round() {
  hashed_.clear();
  previewed_ = translated_ = 0;
  bool any = false;
  for (auto& [number, track] : tracks_) {
    const polling::Watched& table = *track.table;
    // After an ALTER that has yet to be told, the table may not have the columns to read.
    track.is_previewed = table.facts && table.told.shape == table.seen.shape && !table.told.shape->key.empty() &&
                         hashed_.is_wanted(*table.told.shape);
    any |= track.is_previewed;
  }
  return any;
}

std::optional<HashedValues::Change> Translator::change_of(Track& track, const sql::ShadowRow& row, std::uint64_t number,
                                                          Arena& arena) {
  if (row.build.layout != track.layout || row.op == ShadowOp::gap || row.op == ShadowOp::truncate) return std::nullopt;
  HashedValues::Change change{.number = number, .table = row.build.table};
  if (row.op != ShadowOp::insert) change.before = decode(track, track.layout, row.before, arena);
  if (row.op != ShadowOp::remove) change.after = decode(track, track.layout, row.after, arena);
  return is_decoded(row, change.before, change.after) ? std::optional(change) : std::nullopt;
}

void Translator::preview(const sql::ShadowPiece& piece, Arena& arena) {
  for (const sql::ShadowRow& row : piece.rows) {
    ++previewed_;
    const auto found = tracks_.find(row.build.table);
    if (found == tracks_.end() || !found->second.is_previewed) continue;
    if (const auto change = change_of(found->second, row, previewed_, arena)) {
      hashed_.note(*found->second.table->told.shape, *change);
    } else {
      hashed_.note_everything(row.build.table, previewed_);
    }
  }
}

void Translator::fetch_hashed(const sql::ShadowPiece& piece, sql::Source& snapshot, Arena& arena) {
  std::map<std::uint64_t, std::vector<HashedValues::Change>> changes;
  for (std::uint64_t number = translated_; const sql::ShadowRow& row : piece.rows) {
    ++number;
    const auto found = tracks_.find(row.build.table);
    if (found == tracks_.end() || !found->second.is_previewed) continue;
    if (const auto change = change_of(found->second, row, number, arena)) changes[row.build.table].push_back(*change);
  }
  hashed_.forget_rows();
  for (const auto& [table, of_table] : changes) hashed_.fetch(tracks_.at(table).table->told.shape, of_table, snapshot);
}

void Translator::translate(const sql::ShadowPiece& piece, sql::Source& snapshot, Arena& arena) {
  if (previewed_ > 0) fetch_hashed(piece, snapshot, arena);
  ++pieces_;
  for (std::span<const sql::ShadowRow> rest = piece.rows; !rest.empty(); rest = rest.subspan(1)) {
    ++translated_;
    translate_first(rest, snapshot, arena);
  }
}

// Each change of a table with doubts is looked up in the state, which may be on a server.
void Translator::read_doubts_ahead(Track& track, std::span<const sql::ShadowRow> rows) {
  const std::uint64_t table = rows.front().build.table;
  std::vector<std::string> keys;
  Arena arena;
  for (const sql::ShadowRow& row : rows) {
    if (row.build.table != table || row.op == ShadowOp::gap || row.op == ShadowOp::truncate) continue;
    const auto add = [&](std::string_view image) {
      if (const Value* const values = decode(track, row.build.layout, image, arena))
        keys.push_back(packed_key(*track.table->told.shape, values));
    };
    if (row.op != ShadowOp::insert) add(row.before);
    if (row.op != ShadowOp::remove) add(row.after);
    arena.clear();
  }
  journal_.read_ahead(track.table->index, keys);
}

void Translator::translate_first(std::span<const sql::ShadowRow> rest, sql::Source& snapshot, Arena& arena) {
  const sql::ShadowRow& row = rest.front();
  const auto found = tracks_.find(row.build.table);
  if (found == tracks_.end()) return;
  Track& track = found->second;
  if (row.op == ShadowOp::gap) {
    track.generations = {};
    save(track);
    miss(track, std::string(without_triggers));
    return;
  }
  if (row.op != ShadowOp::truncate && is_twin(track, row)) return;
  if (row.build.layout != track.layout && row.build.layout == track.seen_layout && track.table->facts)
    settle(track, snapshot);
  if (row.op == ShadowOp::truncate) {
    journal_.events().truncate(track.table->told.shape, row.ts_ms, row.tx);
    // The rows in doubt are gone at the sinks too.
    if (track.has_doubts) journal_.clear_index(track.table->index);
    return;
  }
  if (track.has_doubts && std::exchange(track.read_ahead_for, pieces_) != pieces_) read_doubts_ahead(track, rest);
  const Value* const before = row.op != ShadowOp::insert ? decode(track, row.build.layout, row.before, arena) : nullptr;
  const Value* const after = row.op != ShadowOp::remove ? decode(track, row.build.layout, row.after, arena) : nullptr;
  if (!is_decoded(row, before, after)) {
    miss(track, "a change was logged with columns that tailrace has not seen");
  } else {
    add_change(track, row, before, after, arena);
  }
}

// PostgreSQL fires a statement's triggers at its end, after those of any function that it has called. If both change
// one row, the second event does not start from where the first has left it.
bool Translator::breaks_chain(const Track& track, const sql::ShadowRow& row, const Value* before, const Value* after) {
  if (row.tx.empty()) return false;
  if (recent_.size() > most_recent_rows) {
    recent_.clear();
    forgotten_.merge(std::exchange(recent_transactions_, {}));
  }
  const Table& shape = *track.table->told.shape;
  const std::uint64_t seed = hash64(row.tx, row.build.table);
  recent_transactions_.insert(seed);
  const auto follow = [&](const Value* image, std::uint64_t from, std::uint64_t to) {
    return std::exchange(recent_.try_emplace(hash64(packed_key(shape, image), seed), from).first->second, to) != from;
  };
  const bool starts_elsewhere = before != nullptr && follow(before, row_hash(shape, before), 0);
  return (after != nullptr && follow(after, 0, row_hash(shape, after))) || starts_elsewhere ||
         forgotten_.contains(seed);
}

void Translator::add_change(Track& track, const sql::ShadowRow& row, const Value* before, const Value* after,
                            Arena& arena) {
  const polling::Watched& table = *track.table;
  Absence absence;
  absence.add(table, before);
  absence.add(table, after);
  if (!absence.matters && row.before == row.after && shadow_.logs_idle_updates()) return;
  // A trigger of the application that is younger than ours may have fired first.
  const bool has_own_triggers = table.facts && table.facts->has_own_triggers;
  const bool is_out_of_turn = has_own_triggers && (row.is_nested || row.build.layout != track.seen_layout);
  const bool has_key = !table.told.shape->key.empty();
  if (absence.in_key || (!has_key && (absence.matters || row.may_be_undone))) {
    miss(track, "a change cannot be relied on, and has no key by which to read its row again");
    if (absence.in_key) return;
  }
  if (track.lacks_unique_rule && row.op != ShadowOp::remove)
    miss(track, "it was written to before its triggers knew of a new unique index");
  bool is_broken = false;
  if (journal_.masks().masking(table.told.shape) == nullptr) {
    is_broken = has_key && breaks_chain(track, row, before, after);
  } else {
    const Table& shape = *table.told.shape;
    is_broken = has_key && breaks_chain(track, row, before, with_plain_markers(shape, after, arena));
    const HashedValues::Change filled = hashed_.fill(
        table.told.shape, {.number = translated_, .table = row.build.table, .before = before, .after = after}, arena);
    before = filled.before;
    after = filled.after;
    absence.add(table, after);
    if (!has_key && hashed_.is_wanted(shape)) miss(track, "a hashed value has no key by which to read it");
  }
  // A sink that needs whole rows cannot know that the column is about to go.
  const bool lacks_values = absence.matters || (needs_whole_rows_ && absence.is_any);
  const bool is_doubtful =
      has_key && (is_broken || lacks_values || row.may_be_undone || is_out_of_turn || !table.fills.empty());
  if (is_doubtful && !std::exchange(track.has_doubts, true)) save(track);
  if (track.has_doubts) note_change(journal_, table, before, after, is_doubtful);
  journal_.events().add_row(table.told.shape, op_of(row.op), before, after, row.ts_ms, row.tx);
}

void Translator::settle(Track& track, sql::Source& snapshot) {
  polling::Watched& table = *track.table;
  const polling::Sighting told = table.told;
  watch_.settle(table, snapshot);
  // There is no use in mending single rows.
  if (track.has_told_gap) table.fills.clear();
  if (track.layout != track.seen_layout) {
    track.prior_layout = std::exchange(track.layout, track.seen_layout);
    track.prior = told;
    if (table.facts) track.unique_rules = table.facts->unique_rules;
    track.lacks_unique_rule = false;
    track.prior_decoder = nullptr;
  }
  if (told.shape != table.told.shape) track.decoder = nullptr;
  track.read_ahead_for = 0;
  if (track.has_doubts && !told.shape->has_key_of(*table.told.shape)) {
    journal_.clear_index(table.index);
    track.has_doubts = false;
    miss(track, "its key was altered while rows had to be read again");
  }
  save(track);
}

void Translator::conclude(sql::Source& snapshot) {
  has_news_ = false;
  recent_ = {};
  recent_transactions_ = {};
  forgotten_ = {};
  hashed_.clear();
  std::erase_if(tracks_, [](const auto& entry) { return !entry.second.table->facts; });
  watch_.remove_gone();
  for (auto& [number, track] : tracks_) {
    polling::Watched& table = *track.table;
    if (!table.is_ready || is_settled(track)) continue;
    settle(track, snapshot);
    if (track.has_doubts) resolve_doubts(journal_, table, snapshot);
    track.has_doubts = track.is_new = track.has_told_gap = false;
    save(track);
    if (table.fills.empty()) continue;
    watch_.check_fills(table, *snapshot.scan(*table.told.shape), [&](const Value* row) {
      journal_.events().add_row(table.told.shape, Op::read, nullptr, row, now_ms());
    });
  }
}

}  // namespace tailrace::trigger
