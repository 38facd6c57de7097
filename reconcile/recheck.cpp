#include "reconcile/recheck.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/packing.h"
#include "core/text.h"
#include "reconcile/value_form.h"

namespace tailrace::reconcile {
namespace {

constexpr std::size_t longest_shown_value = 200;

std::unordered_set<RowId> ids_of(std::span<const Suspect> suspects) {
  std::unordered_set<RowId> ids;
  for (const Suspect& suspect : suspects) ids.insert(suspect.id);
  return ids;
}

// How many suspects to look up at once: a few hundred, or a few megabytes. It does not part those that share an id.
std::size_t chunk_size(std::span<const Suspect> suspects) {
  constexpr std::size_t most_keys = 200;
  constexpr std::size_t most_bytes = std::size_t{4} << 20U;
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < suspects.size(); bytes += suspects[count++].bytes) {
    if ((count >= most_keys || bytes >= most_bytes) && suspects[count].id != suspects[count - 1].id) break;
  }
  return count;
}

bool has_integer_key(const Table& shown, const Value* row) {
  return std::ranges::all_of(shown.key, [&](const KeyPart& part) {
    return row[part.column].type() == Value::Type::int64 || row[part.column].type() == Value::Type::uint64;
  });
}

// Sets `is_cut` if it has to.
std::string shown_value(const Value& value, bool& is_cut) {
  if (value.type() < Value::Type::text || value.as_string().size() <= longest_shown_value) return to_json(value);
  is_cut = true;
  const std::string_view whole = value.as_string();
  std::size_t size = longest_shown_value;
  if (value.type() == Value::Type::bytes) return to_json(Value::bytes(whole.substr(0, size)));
  if (value.type() == Value::Type::vector) return to_json(Value::vector(whole.substr(0, size)));
  while (size > 0 && (whole[size] & 0xC0) == 0x80) --size;
  return to_json(Value::text(whole.substr(0, size)));
}

std::int64_t bytes_of(const Difference& difference) {
  std::size_t bytes = 2 * sizeof difference;
  for (const Difference::KeyPart& part : difference.key) bytes += sizeof part + part.column.size() + part.value.size();
  for (const Difference::Column& column : difference.columns)
    bytes += sizeof column + column.name.size() + column.source.value_or("").size() + column.target.value_or("").size();
  return static_cast<std::int64_t>(bytes);
}

}  // namespace

// Some rows of both sides, less those that cancel each other. The target's come first.
class Recheck::Tally {
 public:
  // A row is kept only as far as a report needs it, and without its values once that has taken up `room`.
  Tally(const Table& shown, RowSet* target, RowHasher& hasher, RowHasher& own_hasher, std::int64_t room)
      : shown_(shown), target_(target), hasher_(hasher), own_hasher_(own_hasher), room_(room) {}

  void add_of_target(RowId id, const Value* row) { count(id, hasher_.digest(row), row, -1); }

  void add_of_source(RowId id, const Value* row) {
    source_sums_[id] += own_hasher_.digest(row).low;
    const auto is_held = [&](const Digest& digest) {
      const auto found = entries_.find({id, digest});
      return found != entries_.end() && found->second.surplus < 0;
    };
    const auto next = entries_.lower_bound({id, Digest()});
    const bool has_rival = next != entries_.end() && next->first.first == id;
    Arena arena;
    if (has_rival && !is_held(hasher_.digest(row))) row = as_parsed(row, arena);
    count(id, hasher_.digest(row), row, 1);
  }

  // Returns the bytes that it has added.
  std::int64_t report(Discrepancies& found) {
    std::map<std::pair<RowId, Digest>, std::vector<Entry*>> by_key;
    for (auto& [place, entry] : entries_)
      by_key[{place.first, shown_.key.empty() ? place.second : entry.key}].push_back(&entry);
    std::int64_t bytes = 0;
    for (const auto& [place, entries] : by_key) {
      found[place.first].source_sum = source_sums_[place.first];
      std::vector<Difference>& differences = found[place.first].differences;
      const auto wanted = std::ranges::find_if(entries, [](const Entry* it) { return it->surplus > 0; });
      const auto held = std::ranges::find_if(entries, [](const Entry* it) { return it->surplus < 0; });
      if (wanted != entries.end() && held != entries.end())
        bytes += bytes_of(differences.emplace_back(pair_off(**wanted, **held)));
      for (const Entry* const entry : entries) {
        if (entry->surplus != 0) bytes += bytes_of(differences.emplace_back(alone(*entry)));
      }
    }
    return bytes;
  }

 private:
  struct Entry {
    std::int64_t surplus = 0;
    Digest key;
    std::vector<Digest> columns;
    Difference seen;  // Every column, with this row's values as its `source`.
  };

  const Value* as_parsed(const Value* row, Arena& arena) const {
    auto* const parsed = arena.allocate<Value>(shown_.columns.size());
    for (std::size_t i = 0; i < shown_.columns.size(); ++i) {
      const bool parses =
          target_ != nullptr && target_->keeping(i) >= RowSet::Keeping::as_parsed && row[i].type() == Value::Type::text;
      parsed[i] = parses ? Value::text(arena.copy(target_->parsed(row[i].as_string()))) : row[i];
    }
    return parsed;
  }

  void count(RowId id, const Digest& digest, const Value* row, std::int64_t surplus) {
    const auto [place, is_new] = entries_.try_emplace({id, digest});
    if (is_new) describe(row, place->second);
    place->second.surplus += surplus;
    if (place->second.surplus != 0) return;
    room_ += bytes_of(place->second.seen);
    entries_.erase(place);
  }

  void describe(const Value* row, Entry& entry) {
    Arena arena;
    const auto value_of = [&](std::size_t column) { return as_source_has(row[column], shown_.columns[column], arena); };
    entry.key = hasher_.digest_of_key(row);
    for (const KeyPart& part : shown_.key)
      entry.seen.key.push_back({shown_.columns[part.column].name, to_json(value_of(part.column))});
    for (std::size_t i = 0; i < shown_.columns.size() && (room_ > 0 || !shown_.key.empty()); ++i) {
      if (!shown_.key.empty()) entry.columns.push_back(hasher_.digest_of_column(row, i));
      Difference::Column& column = entry.seen.columns.emplace_back(shown_.columns[i].name);
      if (!row[i].is_absent()) column.source = shown_value(value_of(i), column.is_cut);
    }
    room_ -= bytes_of(entry.seen);
  }

  // The target may hold the clear value of a column that is masked now.
  [[nodiscard]] std::optional<std::string> held_value(const Entry& held, std::size_t column) const {
    return shown_.columns[column].is_masked() ? std::nullopt : held.seen.columns[column].source;
  }

  Difference pair_off(Entry& wanted, Entry& held) const {
    --wanted.surplus;
    ++held.surplus;
    Difference difference{.kind = Difference::Kind::different, .key = wanted.seen.key};
    for (std::size_t i = 0; i < wanted.columns.size(); ++i) {
      if (wanted.columns[i] == held.columns[i]) continue;
      Difference::Column& column = difference.columns.emplace_back(wanted.seen.columns[i]);
      column.target = held_value(held, i);
      column.is_cut |= column.target && held.seen.columns[i].is_cut;
    }
    return difference;
  }

  [[nodiscard]] Difference alone(const Entry& entry) const {
    Difference difference = entry.seen;
    difference.kind = entry.surplus > 0 ? Difference::Kind::missing : Difference::Kind::extra;
    difference.rows = static_cast<std::uint64_t>(std::abs(entry.surplus));
    if (!shown_.key.empty()) difference.columns.clear();
    for (std::size_t i = 0; i < difference.columns.size() && entry.surplus < 0; ++i) {
      difference.columns[i].source.reset();
      difference.columns[i].target = held_value(entry, i);
    }
    difference.columns.shrink_to_fit();
    return difference;
  }

  const Table& shown_;
  RowSet* const target_;
  RowHasher& hasher_;
  RowHasher& own_hasher_;
  std::int64_t room_;
  std::map<RowId, std::uint64_t> source_sums_;
  std::map<std::pair<RowId, Digest>, Entry> entries_;
};

std::vector<const Value*> keys_of(const Table& shown, std::span<const Suspect> suspects, Arena& arena) {
  std::vector<const Value*> keys;
  std::set<Digest> seen;
  RowHasher hasher(shown, nullptr);
  for (const Suspect& suspect : suspects) {
    Value* const row = row_of_key(shown, suspect.key, arena);
    for (const KeyPart& part : shown.key)
      row[part.column] = as_source_has(row[part.column], shown.columns[part.column], arena);
    if (seen.insert(hasher.digest_of_key(row)).second) keys.push_back(row);
  }
  return keys;
}

Recheck::Recheck(SourceTable& source, RowSet* target, Pace& pace)
    : source_(source),
      target_(target),
      pace_(pace),
      hasher_(source.table(), target),
      own_hasher_(source.table(), nullptr) {}

std::size_t Recheck::look_at(std::span<const Suspect> suspects, Discrepancies& found, std::int64_t& room) {
  if (source_.table().key.empty()) {
    look_through(ids_of(suspects), found, room);
    return suspects.size();
  }
  std::size_t done = 0;
  std::unordered_set<RowId> unfound;
  while (done < suspects.size() && room > 0) {
    const std::span<const Suspect> chunk = suspects.subspan(done, chunk_size(suspects.subspan(done)));
    for (const RowId id : look_up(chunk, found, room)) unfound.insert(id);
    done += chunk.size();
  }
  for (const RowId id : unfound) found.erase(id);
  if (!unfound.empty()) look_through(unfound, found, room);
  return done;
}

std::vector<RowId> Recheck::look_up(std::span<const Suspect> chunk, Discrepancies& found, std::int64_t& room) {
  const Table& shown = source_.table();
  Arena arena;
  const std::unordered_set<RowId> ids = ids_of(chunk);
  const std::vector<const Value*> keys = keys_of(shown, chunk, arena);
  Tally tally(shown, target_, hasher_, own_hasher_, room);
  std::unordered_set<std::string> met;
  const auto add_all = [&](const std::vector<const Value*>& rows, void (Tally::*add)(RowId, const Value*)) {
    for (const Value* const row : rows) {
      met.insert(packed_key(shown, row));
      if (const RowId id = hasher_.id(row); ids.contains(id)) (tally.*add)(id, row);
    }
  };
  if (target_ != nullptr) add_all(target_->read_like(keys, arena), &Tally::add_of_target);
  add_all(pace_([&] { return source_.read_like(keys, arena); }), &Tally::add_of_source);
  room -= tally.report(found);
  // Such a row may have been deleted since, or have a key that a query cannot name as it is spelled.
  std::vector<RowId> unfound;
  for (const Suspect& suspect : chunk) {
    if (!met.contains(suspect.key) && !has_integer_key(shown, row_of_key(shown, suspect.key, arena)))
      unfound.push_back(suspect.id);
  }
  return unfound;
}

void Recheck::look_through(const std::unordered_set<RowId>& ids, Discrepancies& found, std::int64_t& room) {
  Tally tally(source_.table(), target_, hasher_, own_hasher_, room);
  const auto read_all = [&](RowSet& rows, Pace& pace, void (Tally::*add)(RowId, const Value*)) {
    for (Arena arena;; arena.clear()) {
      const std::vector<const Value*> page = pace([&] { return rows.read_page(arena); });
      if (page.empty()) return;
      for (const Value* const row : page) {
        if (const RowId id = hasher_.id(row); ids.contains(id)) (tally.*add)(id, row);
      }
    }
  };
  Pace without_rest = pace_.without_rest();
  if (target_ != nullptr) read_all(*target_, without_rest, &Tally::add_of_target);
  read_all(source_, source_.can_pause() ? pace_ : without_rest, &Tally::add_of_source);
  room -= tally.report(found);
}

std::vector<RowId> Recheck::moved(std::span<const Suspect> suspects, const Discrepancies& found) {
  std::vector<Suspect> differing;
  std::ranges::copy_if(suspects, std::back_inserter(differing),
                       [&](const Suspect& it) { return found.contains(it.id); });
  std::vector<RowId> moved;
  Arena arena;
  for (std::span<const Suspect> rest = differing; !rest.empty(); arena.clear()) {
    const std::span<const Suspect> chunk = rest.first(chunk_size(rest));
    rest = rest.subspan(chunk.size());
    std::map<RowId, std::uint64_t> sums;
    for (const Value* const row :
         pace_([&] { return source_.read_like(keys_of(source_.table(), chunk, arena), arena); }))
      sums[hasher_.id(row)] += own_hasher_.digest(row).low;
    for (const Suspect& suspect : chunk) {
      if (sums[suspect.id] != found.at(suspect.id).source_sum) moved.push_back(suspect.id);
    }
  }
  return moved;
}

}  // namespace tailrace::reconcile
