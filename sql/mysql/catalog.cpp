#include "sql/mysql/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "sql/mysql/column_type.h"

namespace tailrace::mysql {
namespace {

constexpr std::string_view base_tables = "table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')";

bool is_system_database(std::string_view db) {
  return db == "mysql" || db == "sys" || db == "information_schema" || db == "performance_schema";
}

Column hidden_column(std::string name, std::string type) {
  const Kind kind = ColumnType::parse(type).kind();
  return {.name = std::move(name), .type = std::move(type), .kind = kind, .hidden = true};
}

// The actions in one line of SHOW CREATE TABLE that change the child's rows.
std::string changing_actions(std::string_view line) {
  line.remove_prefix(std::min(line.rfind(')'), line.size()));
  std::vector<std::string> actions;
  for (const char* event : {"DELETE", "UPDATE"}) {
    for (const char* action : {"CASCADE", "SET NULL", "SET DEFAULT"}) {
      std::string phrase = fmt::format("ON {} {}", event, action);
      if (contains(line, phrase)) actions.push_back(std::move(phrase));
    }
  }
  return join(actions, " ");
}

}  // namespace

struct Catalog::Index {
  std::string name;
  std::vector<KeyPart> parts;
  bool identifies_rows = true;  // It is over NOT NULL columns, not expressions.
  bool hashed = false;
};

bool is_captured(const TableFilter& filter, const TableName& name) {
  if (!filter.matches(name)) return false;
  return !is_system_database(name.db) || std::ranges::any_of(filter.patterns(), [&](const TablePattern& pattern) {
    return glob_literal(pattern.container()) && pattern.matches(name);
  });
}

Catalog::Catalog(Session& session)
    : session_(session), folds_names_(session.value("SELECT @@lower_case_table_names") != "0") {}

std::string Catalog::fold(std::string_view name) {
  if (!folds_names_) return std::string(name);
  return is_ascii(name) ? to_lower(name) : session_.value(fmt::format("SELECT LOWER({})", quote_text(name)));
}

std::vector<std::string> Catalog::databases() {
  std::vector<std::string> names;
  for (const auto& row : session_.query("SELECT schema_name FROM information_schema.schemata").rows) {
    names.push_back(fold(row[0]));
  }
  return names;
}

std::vector<TableName> Catalog::tables(const TableFilter& filter) {
  std::vector<TableName> names;
  for (const std::string& db : databases()) {
    if (std::ranges::none_of(filter.patterns(), [&](const TablePattern& p) { return p.matches_container(db); }))
      continue;
    const Result found = session_.query(
        fmt::format("SELECT table_name, table_schema FROM information_schema.tables WHERE table_schema = {} AND {}",
                    quote_text(db), base_tables));
    for (const auto& row : found.rows) {
      TableName name{.db = fold(row[1]), .table = fold(row[0])};
      if (name.db == db && is_captured(filter, name)) names.push_back(std::move(name));
    }
  }
  std::ranges::sort(names);
  return names;
}

std::vector<Table> Catalog::describe(std::span<const TableName> names) {
  std::map<std::string, std::vector<TableName>> by_database;
  for (const TableName& name : names) by_database[name.db].push_back(name);
  std::vector<Table> tables;
  for (const auto& [db, group] : by_database) describe_database(group, tables);
  return tables;
}

void Catalog::describe_database(std::span<const TableName> names, std::vector<Table>& tables) {
  const std::string& db = names.front().db;
  const std::set<TableName> wanted(names.begin(), names.end());
  std::string where = "table_schema = " + quote_text(db);
  if (names.size() == 1) where += " AND table_name = " + quote_text(names.front().table);
  // Calls `use` with each row and its table. The comparison in `where` may ignore case, so names are checked here.
  const auto for_each = [&](std::string_view columns, std::string_view from, std::string_view rest, const auto& use) {
    const Result result = session_.query(fmt::format(
        "SELECT {}, table_schema, table_name FROM information_schema.{} WHERE {} {}", columns, from, where, rest));
    for (const auto& row : result.rows) {
      const TableName name{.db = fold(row[row.size() - 2]), .table = fold(row.back())};
      if (wanted.contains(name)) use(name, row);
    }
  };

  std::map<TableName, Table> found;
  for_each("column_name, column_type, is_nullable, character_set_name, collation_name, generation_expression",
           "columns", "ORDER BY ordinal_position", [&](const TableName& name, const auto& row) {
             Table& table = found[name];
             if (row[5] == "ROW END") table.row_end = table.columns.size();
             table.columns.push_back({.name = row[0],
                                      .type = to_valid_utf8(row[1]),
                                      .kind = ColumnType::parse(row[1]).kind(),
                                      .nullable = row[2] == "YES",
                                      .charset = row[3],
                                      .collation = row[4]});
           });

  std::map<TableName, std::map<std::string, Index>> unique;
  for_each("index_name, column_name, collation, index_type", "statistics", "AND non_unique = 0 ORDER BY seq_in_index",
           [&](const TableName& name, const auto& row) {
             const Table& table = found[name];
             Index& index = unique[name][row[0]];
             index.name = row[0];
             index.hashed = row[3] == "HASH";
             const auto column = std::ranges::find(table.columns, row[1], &Column::name);
             const auto number = static_cast<std::size_t>(column - table.columns.begin());
             if (column == table.columns.end() || column->nullable) index.identifies_rows = false;
             // Among current rows the end of the period is a constant.
             if (number != table.row_end) index.parts.push_back({.column = number, .descending = row[2] == "D"});
           });

  for_each("table_type, engine", "tables", fmt::format("AND {}", base_tables),
           [&](const TableName& name, const auto& row) {
             Table& table = found[name];
             if (table.columns.empty()) return;  // It was created or dropped between the queries.
             table.name = name;
             table.transactional = row[1] == "InnoDB" || row[1] == "ROCKSDB" || row[1] == "TokuDB";
             if (row[0] == "SYSTEM VERSIONED" && !table.row_end) {
               table.columns.push_back(hidden_column("row_start", "timestamp(6)"));
               table.row_end = table.columns.size();
               table.columns.push_back(hidden_column("row_end", "timestamp(6)"));
             }
             std::vector<Index> indexes;
             for (auto& [index_name, index] : unique[name]) {
               // MariaDB keeps a unique index over long values as a hidden column with their hash.
               index.hashed &= session_.is_mariadb() && row[1] != "MEMORY";
               if (index.hashed) table.columns.push_back(hidden_column("hash of " + index_name, "bigint"));
               if (index.identifies_rows) indexes.push_back(std::move(index));
             }
             choose_key(table, std::move(indexes));
             tables.push_back(std::move(table));
           });
}

void Catalog::choose_key(Table& table, std::vector<Index> indexes) {
  auto key = indexes.size() == 1 ? indexes.begin() : std::ranges::find(indexes, "PRIMARY", &Index::name);
  if (key == indexes.end() && !indexes.empty()) {
    // Only SHOW INDEX gives them in the table's own order.
    for (const auto& row : session_.query("SHOW INDEX FROM " + quote_name(table.name)).rows) {
      if (key == indexes.end()) key = std::ranges::find(indexes, row[2], &Index::name);
    }
  }
  if (key == indexes.end()) return;
  table.key = key->parts;
  if (!key->hashed) table.key_index = key->name;
}

bool Catalog::settle(const TableName& name) {
  try {
    session_.query(fmt::format("SELECT * FROM {} LIMIT 0", quote_name(name)));
    return true;
  } catch (const ServerError& error) {
    if (!error.is_about_a_changed_table()) throw;
    return false;
  }
}

std::uint64_t Catalog::estimate_rows(const TableName& name) {
  // Unlike information_schema, the optimizer's figure is not cached for a day.
  const Result plan = session_.query(
      fmt::format("EXPLAIN {} SELECT 1 FROM {}", session_.is_mariadb() ? "" : "FORMAT=TRADITIONAL", quote_name(name)));
  return parse_number<std::uint64_t>(plan.field("rows")).value_or(0);
}

std::vector<Cascade> Catalog::cascades(std::span<const TableName> names) {
  std::set<std::string> databases;
  for (const TableName& name : names) databases.insert(name.db);
  std::set<TableName> children;
  for (const std::string& db : databases) {
    const Result keys = session_.query(
        "SELECT table_name FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL "
        "AND table_schema = " +
        quote_text(db));
    for (const auto& row : keys.rows) children.insert({.db = db, .table = fold(row[0])});
  }
  // MariaDB hides referential_constraints from an account that can only SELECT.
  std::vector<Cascade> found;
  for (const TableName& name : names) {
    if (!children.contains(name)) continue;
    const std::string definition = session_.query("SHOW CREATE TABLE " + quote_name(name)).field("Create Table");
    for (const std::string_view line : split(definition, '\n')) {
      constexpr std::string_view start = "  CONSTRAINT `";
      const std::size_t end = line.find("` FOREIGN KEY (");
      if (!line.starts_with(start) || end == std::string_view::npos || changing_actions(line).empty()) continue;
      found.push_back({name, std::string(line.substr(start.size(), end - start.size())), changing_actions(line)});
    }
  }
  return found;
}

}  // namespace tailrace::mysql
