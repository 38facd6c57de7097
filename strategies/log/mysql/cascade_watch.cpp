#include "strategies/log/mysql/cascade_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/packing.h"
#include "core/text.h"
#include "strategies/log/mysql/compression.h"

namespace tailrace::mysql {
namespace {

using KeyAction = ddl::ForeignKey::Action;

// An image leaves out a column that the update does not assign.
bool is_changed(const Value& before, const Value& after) {
  return !after.is_absent() && Packer().value(before).bytes() != Packer().value(after).bytes();
}

bool may_keep_history(std::string_view table_map) {
  const auto may_bound_period = [](const WireColumn& column) {
    return column.type == WireType::timestamp && column.size == 6;
  };
  const std::optional<std::vector<WireColumn>> wire = TableMapEvent::parse({.body = table_map}).columns();
  return !wire || std::ranges::count_if(*wire, may_bound_period) >= 2;
}

}  // namespace

bool CascadeWatch::Wave::changes(const std::vector<std::string>& columns) const {
  if (updates_all || (columns.empty() && !updates.empty())) return true;
  return std::ranges::any_of(columns, [&](const std::string& column) { return updates.contains(column); });
}

void CascadeWatch::follow(const Statement& statement) {
  probes_.clear();
  map_.follow(statement);
}

void CascadeWatch::observe(const TableName& table, std::string_view table_map, const RowsEvent& rows) {
  if (rows.change == RowsEvent::Change::insert || !rows.checks_foreign_keys || !is_parent(table)) return;
  spread(rows.change == RowsEvent::Change::remove ? Wave{.table = table, .removes = true}
                                                  : wave_of_updates(table, table_map, rows));
}

void CascadeWatch::observe_anything(const TableName& table) {
  spread({.table = table, .removes = true, .updates_all = true});
}

std::unique_ptr<RowPlan> CascadeWatch::plan_for(const TableName& parent, std::string_view table_map) {
  const std::optional<Definition> definition = history_.find(parent);
  const std::optional<std::vector<WireColumn>> wire = TableMapEvent::parse({.body = table_map}).columns();
  if (!definition || !wire) return nullptr;
  std::set<std::string> wanted;
  for (const CascadeMap::Link& link : *map_.links_from(parent)) {
    if (link.key.parent_columns.empty()) return nullptr;
    wanted.insert(link.key.parent_columns.begin(), link.key.parent_columns.end());
  }
  const Table shape = definition->shape();
  Projection referenced;
  for (std::size_t i = 0; i < shape.columns.size(); ++i) {
    if (wanted.erase(to_lower(shape.columns[i].name)) == 0) continue;
    referenced.table.columns.push_back(shape.columns[i]);
    referenced.origins.push_back(i);
  }
  if (!wanted.empty()) return nullptr;
  return RowPlan::compile(shape, std::make_shared<const Projection>(std::move(referenced)), *wire, dialect_.spelling());
}

CascadeWatch::Wave CascadeWatch::wave_of_updates(const TableName& parent, std::string_view table_map,
                                                 const RowsEvent& rows) {
  // On MariaDB, a table that keeps its history logs a delete as an update.
  const auto acts = [&](const CascadeMap::Link& link) {
    return link.key.on_update != KeyAction::none || dialect_.is_mariadb();
  };
  Wave wave{.table = parent};
  if (std::ranges::none_of(*map_.links_from(parent), acts)) return wave;
  Probe& probe = probes_[parent];
  if (probe.table_map != table_map) probe = {.table_map = std::string(table_map), .plan = plan_for(parent, table_map)};
  wave.updates_all = !probe.plan || probe.plan->width() != rows.width;
  if (wave.updates_all) {
    wave.removes = dialect_.is_mariadb() && may_keep_history(table_map);
    return wave;
  }

  const std::vector<Column>& columns = probe.plan->shown()->table.columns;
  arena_.clear();
  for (Bytes in(rows.compressed ? inflate(rows.rows, arena_) : rows.rows); !in.empty();) {
    const auto [before, after] = probe.plan->take_row(in, rows, arena_);
    wave.removes |= before.current && !after.current;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (is_changed(before.values[i], after.values[i])) wave.updates.insert(to_lower(columns[i].name));
    }
  }
  return wave;
}

void CascadeWatch::spread(Wave first) {
  std::set<std::pair<const CascadeMap::Link*, bool>> crossed;
  for (std::vector<Wave> waves = {std::move(first)}; !waves.empty();) {
    const Wave wave = std::move(waves.back());
    waves.pop_back();
    const std::vector<CascadeMap::Link>* const links = map_.links_from(wave.table);
    if (links == nullptr) continue;
    for (const CascadeMap::Link& link : *links) {
      const ddl::ForeignKey& key = link.key;
      const bool removes = wave.removes && key.on_delete == KeyAction::cascade;
      const bool updates = (wave.removes && key.on_delete == KeyAction::set) ||
                           (key.on_update != KeyAction::none && wave.changes(key.parent_columns));
      if (removes || updates) reached_.try_emplace(link.child, key.name);
      if (removes && crossed.emplace(&link, true).second) waves.push_back({.table = link.child, .removes = true});
      if (updates && crossed.emplace(&link, false).second) {
        waves.push_back({.table = link.child,
                         .updates_all = key.columns.empty(),
                         .updates = {key.columns.begin(), key.columns.end()}});
      }
    }
  }
}

void CascadeWatch::report(const TableLedger::Cause& cause) {
  for (const auto& [table, key] : std::exchange(reached_, {})) {
    if (!ledger_.find(table)) continue;
    const std::string which = key.empty() ? "a foreign key" : fmt::format(R"(the foreign key "{}")", key);
    ledger_.unlogged_change(table, which + " may have changed rows, which the server does not log", cause);
  }
}

}  // namespace tailrace::mysql
