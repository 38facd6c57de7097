#include "strategies/log/mysql/ddl/indexes.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/text.h"
#include "sql/mysql/column_type.h"
#include "strategies/log/mysql/character_sets.h"
#include "strategies/log/mysql/ddl/column_types.h"

namespace tailrace::mysql::ddl {
namespace {

using Indexes = std::vector<IndexDefinition>;
using Part = IndexDefinition::Part;

auto index_named(auto& indexes, std::string_view name) {
  return std::ranges::find_if(indexes,
                              [&](const IndexDefinition& index) { return equal_ignoring_case(index.name, name); });
}

bool has_index(const Indexes& indexes, std::string_view name) { return index_named(indexes, name) != indexes.end(); }

void drop_index(Indexes& indexes, const IndexChange& change) {
  const auto found = index_named(indexes, change.name);
  const bool is_constraint = change.action == IndexChange::Action::drop_constraint;
  if (found != indexes.end()) {
    if (found->unique || !is_constraint) indexes.erase(found);
    return;
  }
  // It is harmless, unless it is a unique one that the server has named otherwise than was thought.
  const auto is_in_doubt = [](const IndexDefinition& index) { return index.unique && index.name_derived; };
  if (!change.conditional && !is_constraint && std::ranges::any_of(indexes, is_in_doubt))
    throw CannotFollow(fmt::format(R"(the unknown index "{}")", change.name));
}

void follow_columns(Definition& table, const std::map<std::string, std::string>& new_names) {
  for (IndexDefinition& index : table.indexes) {
    std::vector<Part> parts;
    for (Part& part : index.parts) {
      const auto kept = new_names.find(to_lower(part.column));
      // A column that is added in the place of a dropped one inherits its indexes.
      const bool is_taken = std::ranges::any_of(
          new_names, [&](const auto& names) { return equal_ignoring_case(names.second, part.column); });
      if (kept != new_names.end()) {
        part.column = kept->second;
      } else if (!part.column.empty() && (is_taken || table.find(part.column) == nullptr)) {
        continue;
      }
      parts.push_back(std::move(part));
    }
    index.parts = std::move(parts);
    index.hashed = false;  // MariaDB decides anew, and forgets a USING HASH.
  }
  std::erase_if(table.indexes, [](const IndexDefinition& index) { return index.parts.empty(); });
}

bool leads(const IndexDefinition& shorter, const IndexDefinition& longer) {
  const auto same = [](const Part& a, const Part& b) {
    return equal_ignoring_case(a.column, b.column) && a.prefix == b.prefix;
  };
  return shorter.parts.size() <= longer.parts.size() &&
         std::ranges::equal(shorter.parts, std::span(longer.parts).first(shorter.parts.size()), same);
}

void add_index(Indexes& indexes, const IndexDefinition& index) {
  std::erase_if(indexes, [&](const IndexDefinition& other) {
    // One of the same name can only be there if the definition was taken from the catalog after this statement.
    return (other.implied && leads(other, index)) ||
           (!index.implied && !index.name.empty() && equal_ignoring_case(other.name, index.name));
  });
  if (index.implied && std::ranges::any_of(indexes, [&](const IndexDefinition& other) { return leads(index, other); }))
    return;
  indexes.push_back(index);
}

bool is_geometry(const Column& column) { return ColumnType::parse(column.type).base == ColumnType::Base::geometry; }

void settle_parts(Definition& table, IndexDefinition& index, const Flavor& flavor) {
  for (Part& part : index.parts) {
    part.descending &= flavor.version >= (flavor.is_mariadb ? 100801U : 80000U);
    if (part.column.empty()) continue;
    const ColumnDefinition* const found = table.find(part.column);
    if (found == nullptr) throw CannotFollow(fmt::format(R"(an index on the unknown column "{}")", part.column));
    Column& column = table.columns[static_cast<std::size_t>(found - table.columns.data())].column;
    part.column = column.name;
    if (index.name == IndexDefinition::primary) column.nullable = false;
    constexpr unsigned point_bytes = 25;
    if (column.type == "point" && part.prefix == 0) part.prefix = point_bytes;
    if (!is_large_object(column) && !is_geometry(column) &&
        std::uint64_t{part.prefix} * character_width(column.charset) >= capacity(column))
      part.prefix = 0;
  }
}

bool needs_hash(const Definition& table, const IndexDefinition& index) {
  std::uint64_t bytes = 0;
  for (const Part& part : index.parts) {
    const ColumnDefinition* const found = table.find(part.column);
    if (found == nullptr) continue;
    bytes += part.prefix == 0 ? capacity(found->column)
                              : std::uint64_t{part.prefix} * character_width(found->column.charset);
    if (part.prefix == 0 && (is_large_object(found->column) || is_geometry(found->column))) return true;
  }
  return index.hashed || bytes > (table.engine == "myisam" ? 1000 : 3072);
}

void name_indexes(Indexes& indexes) {
  for (IndexDefinition& index : indexes) {
    if (!index.name.empty()) continue;
    const std::string stem = index.parts.front().column.empty() ? "functional_index" : index.parts.front().column;
    std::string name = stem;
    for (int n = 2; has_index(indexes, name) || equal_ignoring_case(name, IndexDefinition::primary); ++n)
      name = fmt::format("{}_{}", stem, n);
    index.name = std::move(name);
    index.name_derived = true;
  }
}

void sort_indexes(Definition& table) {
  const auto rank = [&](const IndexDefinition& index) {
    const bool has_prefix = std::ranges::any_of(index.parts, [](const Part& part) { return part.prefix != 0; });
    if (!index.unique) return std::tuple(true, false, false, false, false);
    return std::tuple(false, index.hashed, !table.identifies_rows(index), index.name != IndexDefinition::primary,
                      has_prefix);
  };
  Indexes sorted;
  for (const IndexDefinition& index : table.indexes)
    sorted.insert(std::ranges::upper_bound(sorted, rank(index), {}, rank), index);
  table.indexes = std::move(sorted);
}

}  // namespace

void change_indexes(Definition& table, const Definition& before, const std::map<std::string, std::string>& new_names,
                    std::span<const IndexChange> changes, const Flavor& flavor) {
  using Action = IndexChange::Action;
  for (const IndexChange& change : changes) {
    if (change.action == Action::drop || change.action == Action::drop_constraint) drop_index(table.indexes, change);
  }
  // All at once, since two may trade names.
  for (IndexDefinition& index : table.indexes) {
    const auto renaming = std::ranges::find_if(changes, [&](const IndexChange& change) {
      return change.action == Action::rename && equal_ignoring_case(change.name, index.name);
    });
    if (renaming == changes.end()) continue;
    index.name = renaming->index.name;
    index.implied = index.name_derived = false;
  }
  follow_columns(table, new_names);
  for (const IndexChange& change : changes) {
    const std::string& name = change.index.name.empty() && !change.index.parts.empty()
                                  ? change.index.parts.front().column
                                  : change.index.name;
    const bool exists = has_index(table.indexes, name) && has_index(before.indexes, name);
    if (change.action == Action::add && !(change.conditional && exists)) add_index(table.indexes, change.index);
  }
  for (IndexDefinition& index : table.indexes) {
    settle_parts(table, index, flavor);
    index.hashed = flavor.is_mariadb && index.unique && index.name != IndexDefinition::primary &&
                   table.engine != "memory" && needs_hash(table, index);
    for (Part& part : index.parts) part.descending &= !index.hashed;
  }
  name_indexes(table.indexes);
  sort_indexes(table);
}

}  // namespace tailrace::mysql::ddl
