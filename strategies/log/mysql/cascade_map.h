#pragma once

#include <map>
#include <set>
#include <vector>

#include "core/table_ledger.h"
#include "strategies/log/mysql/ddl/foreign_keys.h"
#include "strategies/log/mysql/dialect.h"
#include "strategies/log/mysql/lookout.h"
#include "strategies/log/mysql/schema_history.h"

namespace tailrace::mysql {

// The foreign keys through which a change can reach a captured table, in any number of steps. They are kept in the
// history.
//
// Invariant: it has at least those that exist at the reader's position. It takes the catalog's word only for a table
// with no DDL ahead; for another it adds what the catalog and the statements show, and forgets nothing.
class CascadeMap {
 public:
  struct Link {
    TableName child;
    ddl::ForeignKey key;
  };

  CascadeMap(Dialect& dialect, Lookout& lookout, SchemaHistory& history, const TableLedger& ledger);

  // Both come after the ledger and the history have had their turn.
  void start();
  void follow(const Statement& statement);

  // Null if there are none.
  [[nodiscard]] const std::vector<Link>* links_from(const TableName& parent) const;

 private:
  using Keys = std::vector<ddl::ForeignKey>;

  void rename(const TableName& from, const TableName& to);
  void look_up(std::set<TableName> tables);
  [[nodiscard]] std::map<TableName, Keys> keys_in_catalog(const std::set<TableName>& tables);
  void merge(const TableName& child, const Keys& in_catalog);
  void link();
  void define_parents();

  Dialect& dialect_;
  Lookout& lookout_;
  SchemaHistory& history_;
  const TableLedger& ledger_;
  std::map<TableName, Keys> keys_;                // By child.
  std::map<TableName, std::vector<Link>> links_;  // By parent.
};

}  // namespace tailrace::mysql
