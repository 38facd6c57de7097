#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"
#include "core/table_filter.h"
#include "sql/mysql/definition.h"
#include "sql/mysql/session.h"

namespace tailrace::mysql {

// A foreign key whose action changes the rows of `table` when another table changes.
struct Cascade {
  TableName table;
  std::string constraint;
  std::string actions;  // Such as "ON DELETE CASCADE".
  std::string clause;   // As in CREATE TABLE.
};

// What a server says of its tables now. It needs only SELECT, and shows only the tables that the account may read.
class Catalog {
 public:
  explicit Catalog(Session& session);

  // The server compares names of tables and databases without case.
  [[nodiscard]] bool folds_names() const { return folds_names_; }
  // The one spelling under which the server knows a name.
  [[nodiscard]] std::string fold(std::string_view name);

  [[nodiscard]] std::vector<std::string> databases();
  [[nodiscard]] std::map<std::string, std::string> database_collations();
  // Its base tables.
  [[nodiscard]] std::vector<TableName> tables_in(const std::string& db);

  // The base tables that match, in order. A wildcard does not reach into the server's own databases.
  [[nodiscard]] std::vector<TableName> tables(const TableFilter& filter);

  // Those of `names` that are base tables. One that the server cannot open is left out too: settle() tells why.
  [[nodiscard]] std::vector<Table> describe(std::span<const TableName> names);
  // The same without the key's direction and hidden hashes, for which MariaDB and MySQL 5.7 would open each table.
  [[nodiscard]] std::vector<Table> outline(std::span<const TableName> names);
  // The columns alone, in one query for each database. A view is not left out.
  [[nodiscard]] std::vector<Table> columns_of(std::span<const TableName> names);
  // The tables with all that DDL can depend on.
  [[nodiscard]] std::vector<Definition> define(std::span<const TableName> names);

  // Returns once no DDL on the table is between being logged and taking effect. False if there is no such table.
  // Throws a denial unless every column may be read.
  bool settle(const TableName& name);
  // Those of the tables' databases in which every column may be read. Asking each table costs the server an open.
  [[nodiscard]] std::set<std::string> readable_databases(std::span<const TableName> names);

  [[nodiscard]] std::uint64_t estimate_rows(const TableName& name);
  [[nodiscard]] std::vector<Cascade> cascades(std::span<const TableName> names);

 private:
  enum class Depth : std::uint8_t { columns, outline, shape, whole };
  using Use = std::function<void(Definition&&)>;

  [[nodiscard]] std::vector<Table> shapes_of(std::span<const TableName> names, Depth depth);
  void define_each(std::span<const TableName> names, Depth depth, const Use& use);
  void define_in_database(std::span<const TableName> names, Depth depth, const Use& use);
  void order_indexes(Definition& table, Depth depth);

  Session& session_;
  bool folds_names_;
};

// The filter takes the table, and does not reach it through a wildcard if it is one of the server's own.
[[nodiscard]] bool is_captured(const TableFilter& filter, const TableName& name);

}  // namespace tailrace::mysql
