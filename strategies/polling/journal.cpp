#include "strategies/polling/journal.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.h"
#include "core/units.h"
#include "core/waypoint.h"

namespace tailrace::polling {
namespace {

constexpr const char* head_note = "head";
constexpr std::size_t full_bytes = std::size_t{1} << 20U;
constexpr std::size_t full_keys = 30'000;

}  // namespace

Head Head::of(const std::map<std::string, std::string>& notes) {
  const auto note = notes.find(head_note);
  if (note == notes.end()) return {};
  Unpacker in(note->second);
  return {.epoch = std::string(in.text()),
          .end = {in.number(), in.number()},
          .ends_round = in.flag(),
          .warnings = in.texts()};
}

Journal::Journal(Outbox& outbox, const MaskRules& masks, std::function<void(const Head&)> on_commit)
    : outbox_(outbox),
      on_commit_(std::move(on_commit)),
      notes_(outbox.notes()),
      head_(Head::of(notes_)),
      masks_(masks) {
  if (head_.epoch.empty()) {
    head_.epoch = fmt::format("{:016x}", random64());
    is_urgent_ = true;
  } else {
    on_commit_(head_);
  }
}

std::string Journal::note(const std::string& name) const {
  const auto found = notes_.find(name);
  return found == notes_.end() ? "" : found->second;
}

void Journal::set_note(const std::string& name, std::string body, bool is_urgent) {
  is_urgent_ |= is_urgent && step_.notes.contains(name);
  if (note(name) == body) return;
  is_urgent_ |= is_urgent;
  if (body.empty()) {
    notes_.erase(name);
    step_.notes[name] = std::nullopt;
  } else {
    step_.notes[name] = notes_[name] = std::move(body);
  }
}

void Journal::set_warnings(std::vector<std::string> warnings) {
  is_urgent_ |= warnings != head_.warnings;
  head_.warnings = std::move(warnings);
}

void Journal::read_ahead(std::uint64_t index, std::span<const std::string> keys) {
  const std::vector<std::uint64_t> hashes = outbox_.look_up(index, keys);
  auto& ahead = ahead_[index] = {};
  for (std::size_t i = 0; i < keys.size(); ++i) ahead.emplace(keys[i], hashes[i]);
}

std::vector<std::uint64_t> Journal::committed(std::uint64_t index, std::span<const std::string> keys) {
  const auto ahead = ahead_.find(index);
  const auto is_read = [&](const std::string& key) { return ahead->second.contains(key); };
  if (ahead == ahead_.end() || !std::ranges::all_of(keys, is_read)) return outbox_.look_up(index, keys);
  std::vector<std::uint64_t> hashes(keys.size());
  std::ranges::transform(keys, hashes.begin(), [&](const std::string& key) { return ahead->second.at(key); });
  return hashes;
}

std::vector<std::uint64_t> Journal::look_up(std::uint64_t index, std::span<const std::string> keys) {
  const auto edit = step_.indexes.find(index);
  if (edit == step_.indexes.end()) return committed(index, keys);
  std::vector<std::uint64_t> hashes =
      edit->second.clear ? std::vector<std::uint64_t>(keys.size()) : committed(index, keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto pending = edit->second.keys.find(keys[i]);
    if (pending != edit->second.keys.end()) hashes[i] = pending->second.value_or(Outbox::Known()).hash;
  }
  return hashes;
}

void Journal::put_key(std::uint64_t index, std::string key, std::optional<Outbox::Known> known) {
  auto& keys = step_.indexes[index].keys;
  keys.insert_or_assign(keys.end(), std::move(key), known);
  ++keys_;
  is_urgent_ = true;
}

void Journal::clear_index(std::uint64_t index) {
  step_.indexes[index] = {.clear = true};
  is_urgent_ = true;
}

void Journal::prune_index(std::uint64_t index, std::int64_t below) { step_.indexes[index].below = below; }

bool Journal::is_full() const { return events_.bytes() >= full_bytes || keys_ >= full_keys; }

void Journal::commit(bool ends_round) {
  if (guard_ && !events_.shapes_of_rows().empty()) guard_(events_.shapes_of_rows());
  if (events_.items() > 0 || (ends_round && !head_.ends_round)) {
    const std::uint64_t items = std::max<std::uint64_t>(events_.items(), 1);
    step_.entry = {.start = head_.end, .made_ms = now_ms(), .body = events_.take(ends_round)};
    head_.end = {head_.end.items + items, head_.end.bytes + step_.entry->body.size()};
    head_.ends_round = ends_round;
  } else if (!is_urgent_) {
    return;
  }
  step_.notes[head_note] = Packer()
                               .text(head_.epoch)
                               .number(head_.end.items)
                               .number(head_.end.bytes)
                               .flag(head_.ends_round)
                               .texts(head_.warnings)
                               .bytes();
  pass(Waypoint::outbox_committing);
  outbox_.commit(step_);
  pass(Waypoint::outbox_committed);
  step_ = {};
  ahead_.clear();
  keys_ = 0;
  is_urgent_ = false;
  on_commit_(head_);
}

}  // namespace tailrace::polling
