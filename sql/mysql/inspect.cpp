// What the polling strategies need to know of tables, beyond their shapes.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "sql/mysql/source.h"

namespace tailrace::mysql {
namespace {

using Tables = std::map<TableName, sql::TableFacts*>;

// InnoDB spells most characters of a name as @ and a code. Here all of those, and what they stand for, become "?".
// So two names may come out alike, which only makes a change to one table look like a change to both.
std::string outline(std::string_view name, bool is_encoded) {
  std::string plain;
  if (is_encoded && name.ends_with("@@@")) name.remove_suffix(3);
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto c = static_cast<unsigned char>(name[i]);
    if ((c & 0xC0U) == 0x80) continue;
    const bool is_word = c == '_' || (c >= '0' && c <= '9') || ((c | 0x20U) >= 'a' && (c | 0x20U) <= 'z');
    plain += is_word ? name[i] : '?';
    if (is_encoded && c == '@') i += from_hex(name.substr(i + 1, 4)).value_or("").size() == 2 ? 4U : 2U;
  }
  return plain;
}

class Inspector {
 public:
  Inspector(Source& source, const std::string& db, const Tables& tables) : source_(source), db_(db), tables_(tables) {}

  void run() {
    for_each("column_name, column_default IS NULL OR column_default = 'NULL' AND version() LIKE '%MariaDB%', extra",
             "columns", "", [](sql::TableFacts& table, const auto& row) {
               sql::ColumnFacts* const column = column_named(table, row[0]);
               if (column == nullptr) return;
               column->starts_null = row[1] == "1" && row[2].empty();
               column->stamped = contains(to_lower(row[2]), "on update");
             });
    for_each("engine, create_time", "tables", "", [](sql::TableFacts& table, const auto& row) {
      table.storage.parts = {{"made " + row[1], false}};
      if (const std::optional<std::size_t> end = table.shape.row_end; end && !table.shape.columns[*end].hidden) {
        table.trigger_obstacle = "it shows the columns of its system period, which a trigger does not get as they were";
      }
      if (row[0] == "InnoDB") return;
      table.trigger_obstacle =
          fmt::format("its engine is {}, so it would not commit together with the shadow table", row[0]);
    });
    add_indexes();
    add_stamping_triggers();
  }

 private:
  static sql::ColumnFacts* column_named(sql::TableFacts& table, const std::string& name) {
    const auto found = std::ranges::find(table.shape.columns, name, &Column::name);
    return found == table.shape.columns.end()
               ? nullptr
               : &table.columns[static_cast<std::size_t>(found - table.shape.columns.begin())];
  }

  void for_each(std::string_view columns, std::string_view from, std::string_view rest, const auto& use,
                std::string_view schema = "table_schema", std::string_view table = "table_name") {
    const Result result =
        source_.session().query(fmt::format("SELECT {0}, {1}, {2} FROM information_schema.{3} WHERE {1} = {4} {5}",
                                            columns, schema, table, from, quote_text(db_), rest));
    Catalog& catalog = source_.catalog();
    for (const auto& row : result.rows) {
      const auto found = tables_.find({.db = catalog.fold(row[row.size() - 2]), .table = catalog.fold(row.back())});
      if (found != tables_.end()) use(*found->second, row);
    }
  }

  void add_indexes() {
    std::map<sql::TableFacts*, std::map<std::string, sql::Index>> indexes;
    const Session& session = source_.session();
    const char* hidden = session.version() >= 80000 ? "AND is_visible = 'YES'" : "";
    if (session.is_mariadb()) hidden = session.version() >= 100600 ? "AND ignored = 'NO'" : "";
    // MySQL 5.7 fills in the collation only for a query that makes it open the table, as the index's type does.
    for_each("index_name, column_name, non_unique, collation = 'A' AND sub_part IS NULL AND index_type = 'BTREE'",
             "statistics", fmt::format("{} ORDER BY seq_in_index", hidden),
             [&](sql::TableFacts& table, const auto& row) {
               indexes[&table][row[0]].columns.push_back(row[3] == "1" ? row[1] : "");
               // MariaDB fires the trigger of an UPDATE IGNORE that a unique index then turns down.
               if (session.is_mariadb() && row[2] == "0" && !row[1].empty()) table.recipe.push_back(row[1]);
             });
    for (auto& [table, named] : indexes) {
      std::ranges::sort(table->recipe);
      // InnoDB ends every index with the one that holds the rows.
      const std::vector<std::string> clustered = named.contains(table->shape.key_index) && table->shape.transactional
                                                     ? named[table->shape.key_index].columns
                                                     : std::vector<std::string>();
      for (auto& [name, index] : named) {
        index.name = name;
        for (const std::string& column : clustered) {
          if (std::ranges::find(index.columns, column) == index.columns.end()) index.columns.push_back(column);
        }
        table->indexes.push_back(std::move(index));
      }
    }
  }

  void add_stamping_triggers() {
    const auto use = [](sql::TableFacts& table, const auto& row) {
      for (std::size_t i = 0; i < table.columns.size(); ++i) {
        table.columns[i].stamped |= sql::sets_to_clock(row[0], table.shape.columns[i].name);
      }
    };
    for_each("action_statement", "triggers", "AND event_manipulation = 'UPDATE' AND action_timing = 'BEFORE'", use,
             "event_object_schema", "event_object_table");
  }

  Source& source_;
  const std::string& db_;
  const Tables& tables_;
};

}  // namespace

std::string Source::innodb_tables() const {
  const bool renamed = !session_.is_mariadb() && session_.version() >= 80000;
  return renamed ? "information_schema.innodb_tables" : "information_schema.innodb_sys_tables";
}

// TRUNCATE gives a table or partition a new id. So does an ALTER that copies it, and the two cannot be told apart.
void Source::add_storage(std::vector<sql::TableFacts>& tables) {
  const std::optional<Result> innodb = session_.try_query("SELECT name, table_id FROM " + innodb_tables());
  if (!innodb) return;
  const auto folded = [&](const std::string& name) { return catalog_.folds_names() ? to_lower(name) : name; };
  std::map<std::string, std::map<std::string, bool>> parts;
  for (const auto& row : innodb->rows) {
    const std::vector<std::string_view> path = split(row[0], '/');
    if (path.size() != 2) continue;
    const std::string_view table = path[1].substr(0, std::min(path[1].find("#p#"), path[1].find("#P#")));
    parts[folded(outline(path[0], true) + "/" + outline(table, true))][row[1]] = false;
  }
  for (sql::TableFacts& table : tables) {
    const auto found = parts.find(outline(table.shape.name.db, false) + "/" + outline(table.shape.name.table, false));
    if (found != parts.end()) table.storage.parts = found->second;
  }
}

std::vector<sql::TableFacts> Source::inspect(std::span<const TableName> names) {
  std::vector<sql::TableFacts> tables;
  for (Table& shape : catalog_.describe(names)) {
    const std::size_t columns = shape.columns.size();
    tables.push_back({.shape = std::move(shape), .columns = std::vector<sql::ColumnFacts>(columns)});
  }
  std::map<std::string, Tables> by_database;
  for (sql::TableFacts& table : tables) by_database[table.shape.name.db][table.shape.name] = &table;
  for (const auto& [db, group] : by_database) Inspector(*this, db, group).run();
  add_storage(tables);
  return tables;
}

}  // namespace tailrace::mysql
