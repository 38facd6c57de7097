#include "strategies/log/mysql/cascade_map.h"

#include <algorithm>
#include <array>
#include <utility>

#include "sql/mysql/session.h"

namespace tailrace::mysql {
namespace {

void add_key(std::vector<ddl::ForeignKey>& keys, const ddl::ForeignKey& key) {
  if (std::ranges::count(keys, key) == 0) keys.push_back(key);
}

}  // namespace

CascadeMap::CascadeMap(Dialect& dialect, Lookout& lookout, SchemaHistory& history, const TableLedger& ledger)
    : dialect_(dialect), lookout_(lookout), history_(history), ledger_(ledger), keys_(history.cascades()) {}

const std::vector<CascadeMap::Link>* CascadeMap::links_from(const TableName& parent) const {
  const auto found = links_.find(parent);
  return found == links_.end() ? nullptr : &found->second;
}

void CascadeMap::start() {
  std::set<TableName> captured;
  for (const TableStates::Entry& state : ledger_.states().entries()) captured.insert(state->name);
  look_up(std::move(captured));
}

void CascadeMap::follow(const Statement& statement) {
  using Kind = Statement::Kind;
  std::vector<TableName> tables = statement.tables;
  if (statement.changes.new_name) tables.push_back(*statement.changes.new_name);
  const bool renames = statement.kind == Kind::rename || statement.changes.new_name;
  const bool may_bring_keys = renames || !statement.cascades.empty();
  const auto matters = [&](const TableName& name) {
    return keys_.contains(name) || links_.contains(name) || (may_bring_keys && ledger_.find(name));
  };
  if (statement.kind == Kind::drop_database && !keys_.empty()) link();
  if (statement.kind == Kind::truncate || std::ranges::none_of(tables, matters)) return;

  if (statement.kind == Kind::create && !statement.conditional) keys_.erase(tables.front());
  for (const ddl::ForeignKey& key : statement.cascades) add_key(keys_[tables.front()], key);
  for (std::size_t i = 0; renames && i + 1 < tables.size(); i += 2) rename(tables[i], tables[i + 1]);
  std::set<TableName> changed(tables.begin(), tables.end());
  for (const auto& [child, keys] : keys_) {
    const auto is_named = [&](const ddl::ForeignKey& key) { return std::ranges::count(tables, key.parent) > 0; };
    if (std::ranges::any_of(keys, is_named)) changed.insert(child);
  }
  for (const TableName& name : tables) {
    try {
      lookout_.catalog().settle(name);
    } catch (const ServerError& error) {
      if (!error.is_denial()) throw;
    }
  }
  look_up(std::move(changed));
}

// A key stays with both its tables.
void CascadeMap::rename(const TableName& from, const TableName& to) {
  if (auto moved = keys_.extract(from)) keys_[to] = std::move(moved.mapped());
  for (auto& [child, keys] : keys_) {
    for (ddl::ForeignKey& key : keys) {
      if (key.parent == from) key.parent = to;
    }
  }
}

void CascadeMap::look_up(std::set<TableName> tables) {
  for (std::set<TableName> seen = tables; !tables.empty();) {
    std::map<TableName, Keys> in_catalog = keys_in_catalog(tables);
    if (in_catalog.empty() && keys_.empty()) break;
    lookout_.search_ahead();
    for (const TableName& child : std::exchange(tables, {})) {
      merge(child, in_catalog[child]);
      for (const ddl::ForeignKey& key : keys_[child]) {
        if (seen.insert(key.parent).second) tables.insert(key.parent);
      }
    }
  }
  link();
  define_parents();
}

std::map<TableName, CascadeMap::Keys> CascadeMap::keys_in_catalog(const std::set<TableName>& tables) {
  std::map<TableName, Keys> found;
  for (const Cascade& cascade : lookout_.catalog().cascades(std::vector(tables.begin(), tables.end()))) {
    for (ddl::ForeignKey& key : ddl::cascading_keys(cascade.clause, cascade.table.db, {})) {
      key.parent = dialect_.fold(key.parent.db, key.parent.table);
      found[cascade.table].push_back(std::move(key));
    }
  }
  return found;
}

void CascadeMap::merge(const TableName& child, const Keys& in_catalog) {
  Keys& known = keys_[child];
  const auto may_be_renamed = [&](const ddl::ForeignKey& key) { return lookout_.sees_ddl(key.parent); };
  if (!lookout_.sees_statement_on(child) && std::ranges::none_of(known, may_be_renamed)) known.clear();
  for (const ddl::ForeignKey& key : in_catalog) {
    if (!lookout_.sees_new_key(child, key.parent)) add_key(known, key);
  }
}

// Drops the keys that lead to no captured table.
void CascadeMap::link() {
  links_.clear();
  std::vector<TableName> waiting;
  for (const auto& [child, keys] : keys_) {
    if (ledger_.find(child)) waiting.push_back(child);
  }
  std::map<TableName, Keys> kept;
  while (!waiting.empty()) {
    auto entry = keys_.extract(waiting.back());
    waiting.pop_back();
    if (!entry || entry.mapped().empty()) continue;
    for (const ddl::ForeignKey& key : entry.mapped()) {
      links_[key.parent].push_back({.child = entry.key(), .key = key});
      waiting.push_back(key.parent);
    }
    kept.insert(std::move(entry));
  }
  keys_ = std::move(kept);
  history_.put_cascades(keys_);
}

// It takes a parent's definition to tell which of its updates change a referenced column, or on MariaDB are deletes.
void CascadeMap::define_parents() {
  for (const auto& [parent, links] : links_) {
    const auto acts_on_update = [&](const Link& link) {
      return link.key.on_update != ddl::ForeignKey::Action::none || dialect_.is_mariadb();
    };
    if (ledger_.find(parent) || std::ranges::none_of(links, acts_on_update) || history_.find(parent)) continue;
    try {
      for (const Definition& table : lookout_.look_at(std::array{parent}).known) history_.put(table);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unfit) throw;  // The account may not read it.
    }
  }
}

}  // namespace tailrace::mysql
