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
// Bounds the memory that an answer takes. With a list of 1,000, MariaDB would read every table of the database.
constexpr std::size_t tables_defined_at_once = 900;

bool is_system_database(std::string_view db) {
  return db == "mysql" || db == "sys" || db == "information_schema" || db == "performance_schema";
}

std::set<std::string> databases_of(std::span<const TableName> names) {
  std::set<std::string> databases;
  for (const TableName& name : names) databases.insert(name.db);
  return databases;
}

// MariaDB and MySQL 5.7 leave a table that stays locked out of information_schema, with only a warning.
void require_none_skipped(Session& session) {
  constexpr unsigned lock_wait_timeout = 1205;
  for (const auto& row : session.query("SHOW WARNINGS").rows) {
    if (parse_number<unsigned>(row[1]) != lock_wait_timeout) continue;
    throw ServerError(lock_wait_timeout,
                      Error(ErrorKind::transient, "a table is locked by DDL, and cannot be described",
                            {"SHOW PROCESSLIST shows the statement, and what it waits for"}));
  }
}

// From the columns that define_in_database() selects.
ColumnDefinition column_in(const std::vector<std::string>& row) {
  return {.column = {.name = row[0],
                     .type = to_valid_utf8(row[1]),
                     .kind = ColumnType::parse(row[1]).kind(),
                     .nullable = row[2] == "YES",
                     .charset = row[3],
                     .collation = row[4]},
          .generated = !row[5].empty(),
          .auto_increment = contains(row[6], "auto_increment"),
          .ends_period = row[5] == "ROW END"};
}

void add_index_part(Definition& table, const std::vector<std::string>& row) {
  auto index = std::ranges::find(table.indexes, row[0], &IndexDefinition::name);
  if (index == table.indexes.end())
    index = table.indexes.insert(index, {.name = row[0], .unique = row[5] == "0", .hashed = row[3] == "HASH"});
  index->parts.push_back(
      {.column = row[1], .prefix = parse_number<unsigned>(row[4]).value_or(0), .descending = row[2] == "D"});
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

std::map<std::string, std::string> Catalog::database_collations() {
  std::map<std::string, std::string> collations;
  for (const auto& row :
       session_.query("SELECT schema_name, default_collation_name FROM information_schema.schemata").rows) {
    if (!is_system_database(row[0])) collations[fold(row[0])] = row[1];
  }
  return collations;
}

// On MariaDB and MySQL 5.7, information_schema.tables takes five times as long.
std::vector<TableName> Catalog::tables_in(const std::string& db) {
  constexpr unsigned no_database = 1049;
  constexpr unsigned unreadable_folder = 1018;  // Such as lost+found, which passes for a database.
  Result found;
  try {
    found = session_.query("SHOW FULL TABLES FROM " + quote_name(db));
  } catch (const ServerError& error) {
    if (!error.is_denial() && error.code() != no_database && error.code() != unreadable_folder) throw;
  }
  std::vector<TableName> names;
  for (const auto& row : found.rows) {
    if (row[1] == "BASE TABLE" || row[1] == "SYSTEM VERSIONED") names.push_back({.db = db, .table = fold(row[0])});
  }
  return names;
}

std::vector<TableName> Catalog::tables(const TableFilter& filter) {
  std::vector<TableName> names;
  for (const std::string& db : databases()) {
    if (std::ranges::none_of(filter.patterns(), [&](const TablePattern& p) { return p.matches_container(db); }))
      continue;
    std::ranges::copy_if(tables_in(db), std::back_inserter(names),
                         [&](const TableName& name) { return is_captured(filter, name); });
  }
  std::ranges::sort(names);
  return names;
}

std::vector<Table> Catalog::describe(std::span<const TableName> names) { return shapes_of(names, Depth::shape); }
std::vector<Table> Catalog::outline(std::span<const TableName> names) { return shapes_of(names, Depth::outline); }
std::vector<Table> Catalog::columns_of(std::span<const TableName> names) { return shapes_of(names, Depth::columns); }

std::vector<Table> Catalog::shapes_of(std::span<const TableName> names, Depth depth) {
  std::vector<Table> tables;
  define_each(names, depth, [&](const Definition& table) { tables.push_back(table.shape()); });
  return tables;
}

std::vector<Definition> Catalog::define(std::span<const TableName> names) {
  std::vector<Definition> tables;
  define_each(names, Depth::whole, [&](Definition&& table) { tables.push_back(std::move(table)); });
  return tables;
}

void Catalog::define_each(std::span<const TableName> names, Depth depth, const Use& use) {
  std::map<std::string, std::vector<TableName>> by_database;
  for (const TableName& name : names) by_database[name.db].push_back(name);
  for (const auto& [db, group] : by_database) {
    for (std::size_t first = 0; first < group.size(); first += tables_defined_at_once) {
      define_in_database(std::span(group).subspan(first, std::min(tables_defined_at_once, group.size() - first)), depth,
                         use);
    }
  }
}

void Catalog::define_in_database(std::span<const TableName> names, Depth depth, const Use& use) {
  std::map<TableName, Definition> found;
  for (const TableName& name : names) found[name].name = name;
  const std::string list = join_each(names, ", ", [](const TableName& name) { return quote_text(name.table); });
  // Only `=` spares MariaDB and MySQL 5.7 a walk through the database's folder.
  const std::string where = fmt::format("table_schema = {} AND table_name {}", quote_text(names.front().db),
                                        names.size() == 1 ? "= " + list : "IN (" + list + ")");
  // Calls `add` with each row and its table. The comparison in `where` may ignore case, so names are checked here.
  const auto for_each = [&](std::string_view columns, std::string_view from, std::string_view rest, const auto& add) {
    const Result result = session_.query(fmt::format(
        "SELECT {}, table_schema, table_name FROM information_schema.{} WHERE {} {}", columns, from, where, rest));
    require_none_skipped(session_);
    for (const auto& row : result.rows) {
      const auto table = found.find({.db = fold(row[row.size() - 2]), .table = fold(row.back())});
      if (table != found.end()) add(table->second, row);
    }
  };
  for_each("column_name, column_type, is_nullable, character_set_name, collation_name, generation_expression, extra",
           "columns", "ORDER BY ordinal_position",
           [](Definition& table, const auto& row) { table.columns.push_back(column_in(row)); });
  if (depth == Depth::columns) {
    for (auto& [name, table] : found) {
      if (!table.columns.empty()) use(std::move(table));
    }
    return;
  }
  const std::string_view order_and_type = depth == Depth::outline ? "'', ''" : "collation, index_type";
  for_each(fmt::format("index_name, column_name, {}, sub_part, non_unique", order_and_type), "statistics",
           depth == Depth::whole ? "ORDER BY seq_in_index" : "AND non_unique = 0 ORDER BY seq_in_index",
           add_index_part);
  std::set<TableName> complete;
  for_each("table_type, engine, table_collation", "tables", fmt::format("AND {}", base_tables),
           [&](Definition& table, const auto& row) {
             if (table.columns.empty()) return;  // It was created or dropped between the queries.
             table.versioned = row[0] == "SYSTEM VERSIONED";
             table.engine = to_lower(row[1]);
             table.collation = row[2];
             for (IndexDefinition& index : table.indexes)
               index.hashed &= index.unique && session_.is_mariadb() && table.engine != "memory";
             complete.insert(table.name);
           });
  for (const TableName& name : complete) {
    Definition& table = found[name];
    order_indexes(table, depth);
    table.columns.shrink_to_fit();
    use(std::move(table));
  }
}

// Only SHOW INDEX gives them in the table's own order, which decides the key if there is no primary one.
void Catalog::order_indexes(Definition& table, Depth depth) {
  const auto is_primary = [](const IndexDefinition& index) { return index.name == IndexDefinition::primary; };
  const auto is_other_unique = [&](const IndexDefinition& index) { return index.unique && !is_primary(index); };
  std::vector<std::string> order = {std::string(IndexDefinition::primary)};
  if (std::ranges::count_if(table.indexes, is_other_unique) > 1 &&
      (depth == Depth::whole || std::ranges::none_of(table.indexes, is_primary))) {
    try {
      for (const auto& row : session_.query("SHOW INDEX FROM " + quote_name(table.name)).rows) order.push_back(row[2]);
    } catch (const ServerError& error) {
      if (!error.is_about_a_changed_table() && !error.is_denial()) throw;
    }
  }
  std::ranges::sort(table.indexes, {}, [&](const IndexDefinition& index) {
    return std::tuple(!index.unique, std::ranges::find(order, index.name), std::string_view(index.name));
  });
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

// Trying sees through roles. The server admits that a table is missing only to those who could have read it.
std::set<std::string> Catalog::readable_databases(std::span<const TableName> names) {
  std::set<std::string> readable;
  for (const std::string& db : databases_of(names)) {
    try {
      if (!settle({.db = db, .table = "tailrace-privilege-check"})) readable.insert(db);
    } catch (const ServerError& error) {
      if (!error.is_denial()) throw;
    }
  }
  return readable;
}

std::uint64_t Catalog::estimate_rows(const TableName& name) {
  // Unlike information_schema, the optimizer's figure is not cached for a day.
  const Result plan = session_.query(
      fmt::format("EXPLAIN {} SELECT 1 FROM {}", session_.is_mariadb() ? "" : "FORMAT=TRADITIONAL", quote_name(name)));
  return parse_number<std::uint64_t>(plan.field("rows")).value_or(0);
}

std::vector<Cascade> Catalog::cascades(std::span<const TableName> names) {
  std::set<TableName> children;
  for (const std::string& db : databases_of(names)) {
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
    std::string definition;
    try {
      definition = session_.query("SHOW CREATE TABLE " + quote_name(name)).field("Create Table");
    } catch (const ServerError& error) {
      if (!error.is_about_a_changed_table() && !error.is_denial()) throw;
    }
    for (const std::string_view line : split(definition, '\n')) {
      constexpr std::string_view start = "  CONSTRAINT `";
      const std::size_t end = line.find("` FOREIGN KEY (");
      if (!line.starts_with(start) || end == std::string_view::npos || changing_actions(line).empty()) continue;
      // MariaDB 10.11.18 does not double a quote in this name, and other versions do.
      std::string key(line.substr(start.size(), end - start.size()));
      for (std::size_t at = key.find("``"); at != std::string::npos; at = key.find("``", at + 1)) key.erase(at, 1);
      found.push_back(
          {name, key, changing_actions(line), fmt::format("CONSTRAINT {}{}", quote_name(key), line.substr(end + 1))});
    }
  }
  return found;
}

}  // namespace tailrace::mysql
