#include "strategies/log/postgres/schema_tracker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/packing.h"
#include "core/text.h"
#include "sql/postgres/values.h"

namespace tailrace::postgres {
namespace {

constexpr std::string_view table_note = "table ";
constexpr const char* filter_note = "tables";
constexpr Duration look_interval{1000};
constexpr Duration pause_between_looks{10};

std::string note_of(Oid oid) { return fmt::format("{}{}", table_note, oid); }

Definition definition_of(const SchemaTracker::Followed& table) { return {*table.shape, table.layout}; }

// Only the stream has shown that partition.
bool is_unsighted(const Layout& layout, Oid partition) {
  const auto heap = layout.heaps.find(partition);
  return heap != layout.heaps.end() && heap->second.file == 0;
}

std::vector<Descent> descents_of(const Evolution& evolution, Arena& arena) {
  std::vector<Descent> descents(evolution.lineages.size());
  for (std::size_t i = 0; i < descents.size(); ++i) {
    const Evolution::Lineage& lineage = evolution.lineages[i];
    if (!lineage.renamed_from.empty()) descents[i].renamed_from = arena.copy(lineage.renamed_from);
    if (!lineage.has_fill) continue;
    descents[i].fill = lineage.fill ? to_value(*lineage.fill, evolution.next.shape.columns[i], arena).value_or(Value())
                                    : Value::null();
  }
  return descents;
}

}  // namespace

SchemaTracker::SchemaTracker(WalServer& server, CatalogWatch& watch, TableLedger& ledger, Debts& debts, Notes& notes)
    : server_(server), capture_(server.capture()), watch_(watch), ledger_(ledger), debts_(debts), notes_(notes) {}

void SchemaTracker::start(const Cause& cause) {
  std::vector<TablePtr> shapes;
  for (const Notes stored = notes_; const Notes::Entry& note : stored.starting_with(table_note)) {
    const std::vector<std::string_view> parts = split(note->text, ' ');
    const std::string packed = bytes_of_note(parts.front());
    Unpacker in(packed);
    const TableStates::Entry state =
        ledger_.find({.db = std::string(in.text()), .table = std::string(in.text()), .schema = std::string(in.text())});
    const std::optional<Oid> oid = parse_number<Oid>(std::string_view(note->name).substr(table_note.size()));
    Layout layout = Layout::decode(parts.back());
    if (oid && state && state->shape && state->shape->columns.size() == layout.attributes.size() &&
        capture_.tables.matches(state->name)) {
      shapes.push_back(adopt(*oid, {*state->shape, std::move(layout)}));
    } else {
      notes_.erase(note->name);
    }
  }
  for (const TableStates states = ledger_.states(); const TableStates::Entry& state : states.entries()) {
    if (!capture_.tables.matches(state->name)) ledger_.remove(state->name, cause);
  }
  ledger_.describe(shapes, cause);
  take_look();
  if (!pending_) throw Error(ErrorKind::transient, "a commit is waiting for a synchronous standby");
  describe_at_start(*pending_, cause);
}

void SchemaTracker::describe_at_start(const Look& look, const Cause& cause) {
  const Notes::Entry patterns = notes_.find(filter_note);
  const TableFilter earlier(patterns ? Unpacker(bytes_of_note(patterns->text)).texts() : std::vector<std::string>(),
                            "");
  notes_.put(filter_note, to_hex(Packer().texts(capture_.tables.texts()).bytes()));
  std::vector<TablePtr> shapes;
  std::vector<TableName> altered;
  for (const auto& [oid, table] : look.tables) {
    const TableName& name = table.shape.name;
    const TableStates::Entry state = ledger_.find(name);
    // One that the pipeline would have captured had it been there has been made since, and has rows that nobody sent.
    if (!state || state->phase > Phase::requested || tables_.contains(oid) || oids_.contains(name) ||
        table.layout.membership.empty() || earlier.matches(name)) {
      continue;
    }
    shapes.push_back(adopt(oid, table));
    const bool is_known = state->announced != 0 && state->announced != TableState::announce_again;
    if (is_known && state->announced != capture_.columns.project(*shapes.back(), {}, state->masks)->fingerprint)
      altered.push_back(name);
  }
  ledger_.describe(shapes, cause);
  for (const TableName& name : altered)
    ledger_.unlogged_change(name, "it was altered while its position was moved", cause);
}

TablePtr SchemaTracker::adopt(Oid oid, Definition table) {
  follow_rules(table, capture_.columns);
  const TableStates::Entry state = ledger_.find(table.shape.name);
  const bool is_same = state && state->shape && *state->shape == table.shape;
  Followed& followed =
      tables_[oid] = {.shape = is_same ? state->shape : std::make_shared<const Table>(std::move(table.shape)),
                      .layout = std::move(table.layout)};
  oids_[followed.shape->name] = oid;
  save(oid);
  return followed.shape;
}

void SchemaTracker::save(Oid oid) {
  const Followed& table = tables_.at(oid);
  const TableName& name = table.shape->name;
  notes_.put(note_of(oid), to_hex(Packer().name(name).bytes()) + " " + table.layout.encode());
}

void SchemaTracker::forget(Oid oid, const Cause& cause) {
  const TableName name = tables_.at(oid).shape->name;
  ledger_.remove(name, cause);
  if (debts_.has(oid)) debts_.add_everything(oid, {});
  oids_.erase(name);
  tables_.erase(oid);
  notes_.erase(note_of(oid));
}

SchemaTracker::Followed* SchemaTracker::find(Oid oid) {
  const auto found = tables_.find(oid);
  return found == tables_.end() ? nullptr : &found->second;
}

Oid SchemaTracker::oid_of(const TableName& name) const {
  const auto found = oids_.find(name);
  return found == oids_.end() ? 0 : found->second;
}

Evidence SchemaTracker::evidence(const Followed& table) {
  return {.rules = capture_.columns,
          .is_empty = table.is_empty,
          .column_of_type = [this](Oid type,
                                   std::int32_t modifier) { return server_.source().column_of_type(type, modifier); },
          .holds_rows =
              [this](Oid heap) {
                return server_.session().value(fmt::format("SELECT pg_relation_size({})", heap)) != "0";
              }};
}

void SchemaTracker::follow(const pgoutput::Relation& relation, Xid xid, const Cause& cause) {
  Followed& table = tables_.at(relation.oid);
  if (!capture_.tables.matches(server_.source().name_of(relation.schema, relation.table))) {
    forget(relation.oid, cause);
    return;
  }
  const std::shared_ptr<const Look> look = watch_.look_after(xid, relation.oid);
  const Definition told = definition_of(table);
  Evolution evolution = evolve(told, relation, xid, look->find(relation.oid), evidence(table));
  if (evolution.next == told && evolution.doubt.empty()) return;
  table.changed_by = xid;
  tell(relation.oid, std::move(evolution), *look, cause);
}

void SchemaTracker::meet_partition(Oid table, Oid partition, Xid xid) {
  Followed& followed = tables_.at(table);
  // It may be gone again before any look has seen it.
  if (!followed.layout.heaps.try_emplace(partition).second) return;
  followed.changed_by = xid;
  save(table);
}

void SchemaTracker::conclude(Oid oid, const Footprint& footprint, Xid xid, const Cause& cause) {
  Followed& table = tables_.at(oid);
  const auto is_new = [&](const auto& partition) { return is_unsighted(table.layout, partition.first); };
  if (!footprint.has_truncated && std::ranges::none_of(footprint.descriptions, is_new)) return;
  table.changed_by = xid;
  const std::shared_ptr<const Look> look = watch_.look_after(xid, oid);
  const Sighting* const now = look->find(oid);
  if (now == nullptr) return;
  if (may_have_emptied_a_partition(oid, footprint, xid, *now)) {
    ledger_.unlogged_change(table.shape->name,
                            "a partition may have been truncated by the transaction that had filled it", cause);
  }
  if (!footprint.has_truncated) return;
  explain_files(table.layout, *now, xid, table.is_empty);
  save(oid);
}

// The log leaves out a partition's TRUNCATE, and one of a file that the same transaction has made keeps that file. So
// the catalog has no trace of it either. But either the transaction has written there again, and the server has
// described the partition anew, or none of its rows is left.
bool SchemaTracker::may_have_emptied_a_partition(Oid oid, const Footprint& footprint, Xid xid, const Sighting& now) {
  std::set<Oid> suspects;
  std::set<Xid> writers = {xid};
  for (const auto& [partition, descriptions] : footprint.descriptions) {
    const auto birth = now.born_as_partitions.find(partition);
    // A subtransaction has an id of its own, which is a later one.
    if (birth != now.born_as_partitions.end() && is_unsighted(tables_.at(oid).layout, partition) &&
        now.layout.heaps.at(partition).file == partition && !precedes(birth->second, xid)) {
      writers.insert(birth->second);
    } else if (!footprint.has_truncated || !now.makers.contains(partition) || !now.makers.at(partition).contains(xid)) {
      continue;
    }
    if (descriptions > 1) return true;
    suspects.insert(partition);
  }
  if (suspects.empty()) return false;
  for (const Oid partition : heaps_begun_by(server_, now.shape.name, writers)) suspects.erase(partition);
  if (suspects.empty()) return false;
  // A file that has been replaced since is a matter for a later TRUNCATE or look.
  const Look look = look_at(server_, oid);
  const Sighting* const later = look.find(oid);
  return later != nullptr && std::ranges::any_of(suspects, [&](Oid partition) {
           const auto heap = later->layout.heaps.find(partition);
           return heap != later->layout.heaps.end() && heap->second == now.layout.heaps.at(partition);
         });
}

void SchemaTracker::tell(Oid oid, Evolution evolution, const Look& look, const Cause& cause) {
  const TablePtr old = tables_.at(oid).shape;
  const TablePtr shape = *old == evolution.next.shape ? old : std::make_shared<const Table>(evolution.next.shape);
  const TableName& name = shape->name;
  const std::vector<Descent> descents = descents_of(evolution, cause.batch.arena);
  const ProjectionPtr shown = capture_.columns.project(*shape, {}, ledger_.find(old->name)->masks);
  const bool moves_values = std::ranges::any_of(shown->origins, [&](std::size_t i) {
    return evolution.lineages[i].has_fill || !evolution.lineages[i].renamed_from.empty();
  });
  if (name != old->name) {
    renaming_.insert(oid);
    vacate(name, look, cause);
    renaming_.erase(oid);
    if (!tables_.contains(oid)) return;
    ledger_.rename(old->name, shape, cause, descents);
    oids_.erase(old->name);
    oids_[name] = oid;
  } else if (moves_values || shown->fingerprint != ledger_.find(name)->announced || !old->has_key_of(*shape)) {
    ledger_.alter(shape, descents, cause);
  } else if (shape != old) {
    ledger_.describe({shape}, cause);
  }
  if (debts_.has(oid) && !old->has_key_of(*shape)) debts_.add_everything(oid, {});
  Followed& table = tables_.at(oid);
  table.shape = shape;
  table.layout = std::move(evolution.next.layout);
  save(oid);
  if (evolution.doubt.empty()) return;
  table.is_empty = false;
  ledger_.unlogged_change(name, evolution.doubt, cause);
}

// The table that had the name has been renamed or dropped, and no message has shown it.
void SchemaTracker::vacate(const TableName& name, const Look& look, const Cause& cause) {
  const Oid holder = oid_of(name);
  if (holder == 0) return;
  const Look own = look.find(holder) != nullptr ? Look{.visibility = look.visibility} : look_at(server_, holder);
  const Sighting* const now = look.find(holder) != nullptr ? look.find(holder) : own.find(holder);
  // Of tables that have swapped their names, one has to go and come again.
  if (now == nullptr || now->shape.name == name || !capture_.tables.matches(now->shape.name) ||
      renaming_.contains(holder)) {
    forget(holder, cause);
    return;
  }
  Evolution moved{.next = definition_of(tables_.at(holder))};
  moved.next.shape.name = now->shape.name;
  moved.lineages.resize(moved.next.shape.columns.size());
  follow_rules(moved.next, capture_.columns);
  tell(holder, std::move(moved), look, cause);
}

bool SchemaTracker::is_as_told(Oid oid, const Look& look) {
  const Sighting* const now = look.find(oid);
  const Followed* const table = find(oid);
  if (now == nullptr || table == nullptr) return table == nullptr && (now == nullptr || now->layout.membership.empty());
  Definition seen = *now;
  for (std::size_t i = 0; i < std::min(seen.layout.attributes.size(), table->layout.attributes.size()); ++i) {
    seen.layout.attributes[i].withheld_in = table->layout.attributes[i].withheld_in;
    seen.layout.attributes[i].withheld_as = table->layout.attributes[i].withheld_as;
    seen.shape.columns[i].hidden = table->shape->columns[i].hidden;
  }
  return seen.layout == table->layout && seen.shape == *table->shape;
}

bool SchemaTracker::has_news(const Look& look) {
  const auto is_told = [&](const auto& table) { return is_as_told(table.first, look); };
  const auto is_there = [&](const auto& table) { return look.tables.contains(table.first); };
  return !std::ranges::all_of(look.tables, is_told) || !std::ranges::all_of(tables_, is_there);
}

std::uint64_t SchemaTracker::request_look() {
  look_by_ = std::min(look_by_, Clock::now() + pause_between_looks);
  return looks_wanted_ = looks_taken_ + 1;
}

void SchemaTracker::take_look() {
  const Deadline start = Clock::now();
  std::shared_ptr<const Look> look = watch_.look();
  if (!look) {
    look_by_ = Clock::now() + pause_between_looks;
    return;
  }
  // Looks take at most a tenth of the time.
  look_by_ = Clock::now() + std::max<Clock::duration>(look_interval, 10 * (Clock::now() - start));
  // One that is waited for counts even without news, since the stream may yet show changes that were undone.
  if (++looks_taken_ > looks_wanted_ && has_caught_up_ && !has_news(*look)) {
    if (!watch_.is_held_up()) marks_.expire(look->visibility);
    return;
  }
  pending_end_ = server_.end();
  pending_ = std::move(look);
}

void SchemaTracker::step(Lsn at, const Cause& cause) {
  if (!pending_) take_look();
  if (!pending_ || at < pending_end_) return;
  apply(*std::exchange(pending_, nullptr), cause);
  looks_applied_ = looks_taken_;
}

void SchemaTracker::apply(const Look& look, const Cause& cause) {
  const std::size_t first_record = cause.batch.records.size();
  std::vector<Oid> changed;
  bool is_whole = !watch_.is_held_up();
  for (const auto& [oid, table] : tables_) {
    const bool is_overtaken = table.changed_by && !look.visibility.sees(*table.changed_by);
    is_whole &= !is_overtaken;
    if (!is_overtaken && !is_as_told(oid, look)) changed.push_back(oid);
  }
  // Those that are gone come first, since others may have their names.
  for (const Oid oid : changed) {
    if (look.find(oid) == nullptr) forget(oid, cause);
  }
  for (const Oid oid : changed) {
    if (const Followed* const table = find(oid))
      tell(oid, evolve(definition_of(*table), *look.find(oid), evidence(*table)), look, cause);
  }
  std::vector<TablePtr> shapes;
  for (const auto& [oid, table] : look.tables) {
    if (tables_.contains(oid) || oids_.contains(table.shape.name) || table.layout.membership.empty()) continue;
    const TableStates::Entry state = ledger_.find(table.shape.name);
    if (!state && capture_.admit && shapes.empty()) capture_.admit();
    if (state && state->announced != 0 && state->phase != Phase::unread) ledger_.invalidate(state->name);
    ledger_.appear(table.shape.name);
    shapes.push_back(adopt(oid, table));
  }
  ledger_.describe(shapes, cause);
  for (const TableStates states = ledger_.states(); const TableStates::Entry& state : states.entries()) {
    if (!oids_.contains(state->name)) ledger_.remove(state->name, cause);
  }
  for (auto& [oid, table] : tables_) {
    if (table.changed_by && look.visibility.sees(*table.changed_by)) table.changed_by.reset();
  }
  marks_.apply(cause.batch, first_record);
  if (is_whole) marks_.expire(look.visibility);
  has_caught_up_ |= is_whole;
  if (!has_caught_up_) look_by_ = std::min(look_by_, Clock::now() + (10 * pause_between_looks));
}

}  // namespace tailrace::postgres
