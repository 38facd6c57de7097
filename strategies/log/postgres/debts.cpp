#include "strategies/log/postgres/debts.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/packing.h"
#include "core/text.h"
#include "strategies/log/postgres/layout.h"

namespace tailrace::postgres {
namespace {

constexpr std::string_view debt_note = "owed ";
// Of one table's keys, which every checkpoint writes: about 50,000 integers.
constexpr std::size_t most_key_bytes = 200U << 10U;

}  // namespace

Debts::Debts(const Notes& notes) {
  for (const Notes::Entry& note : notes.starting_with(debt_note)) {
    const Oid table = parse_number<Oid>(std::string_view(note->name).substr(debt_note.size())).value_or(0);
    const std::string bytes = bytes_of_note(note->text);
    Unpacker in(bytes);
    if (in.flag()) add_everything(table, 0);
    while (!in.at_end()) add(table, std::string(in.text()), 0);
  }
  unsaved_.clear();
}

bool Debts::has_older_than(Lsn lsn) const {
  return std::ranges::any_of(accounts_, [&](const auto& entry) {
    const Account& account = entry.second;
    return account.everything.value_or(lsn) < lsn ||
           std::ranges::any_of(account.keys, [&](const auto& key) { return key.second < lsn; });
  });
}

std::vector<std::string> Debts::oldest_keys(Oid table) const {
  std::multimap<Lsn, const std::string*> by_age;
  for (const auto& [key, since] : accounts_.at(table).keys) by_age.emplace(since, &key);
  std::vector<std::string> keys;
  keys.reserve(by_age.size());
  for (const auto& [since, key] : by_age) keys.push_back(*key);
  return keys;
}

void Debts::add(Oid table, std::string key, Lsn commit) {
  Account& account = accounts_[table];
  const std::size_t size = key.size();
  if (account.everything || !account.keys.try_emplace(std::move(key), commit).second) return;
  unsaved_.insert(table);
  account.bytes += size;
  if (account.bytes > most_key_bytes) add_everything(table, commit);
}

void Debts::add_everything(Oid table, Lsn commit) {
  Account& account = accounts_[table];
  Lsn oldest = account.everything.value_or(commit);
  for (const auto& [key, since] : account.keys) oldest = std::min(oldest, since);
  account = {.everything = oldest};
  unsaved_.insert(table);
}

void Debts::settle(Oid table, const std::string& key) {
  const auto found = accounts_.find(table);
  if (found == accounts_.end() || found->second.keys.erase(key) == 0) return;
  found->second.bytes -= key.size();
  if (found->second.keys.empty()) accounts_.erase(found);
  unsaved_.insert(table);
}

void Debts::close(Oid table) {
  accounts_.erase(table);
  unsaved_.insert(table);
}

void Debts::save(Notes& notes) {
  for (const Oid table : std::exchange(unsaved_, {})) {
    const std::string name = fmt::format("{}{}", debt_note, table);
    const auto found = accounts_.find(table);
    if (found == accounts_.end()) {
      notes.erase(name);
      continue;
    }
    Packer out;
    out.flag(found->second.everything.has_value());
    for (const auto& [key, since] : found->second.keys) out.text(key);
    notes.put(name, to_hex(out.bytes()));
  }
}

}  // namespace tailrace::postgres
