#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "core/table_ledger.h"
#include "strategies/log/mysql/cascade_map.h"
#include "strategies/log/mysql/row_plan.h"

namespace tailrace::mysql {

// Before MySQL 9.6, the log has a parent's change without what its foreign keys do to the children. This notes the
// captured tables that a transaction may have changed so. Whether a parent had any children, the log does not say.
class CascadeWatch {
 public:
  CascadeWatch(Dialect& dialect, Lookout& lookout, SchemaHistory& history, TableLedger& ledger)
      : dialect_(dialect), history_(history), ledger_(ledger), map_(dialect, lookout, history, ledger) {}

  void start() { map_.start(); }
  void follow(const Statement& statement);
  [[nodiscard]] bool is_parent(const TableName& name) const { return map_.links_from(name) != nullptr; }

  // `table_map` is the body of the one that the rows come under.
  void observe(const TableName& table, std::string_view table_map, const RowsEvent& rows);
  // The table has changed in a way that is not known.
  void observe_anything(const TableName& table);

  // What has been observed is rolled back, or has committed.
  void forget() { reached_.clear(); }
  void report(const TableLedger::Cause& cause);
  [[nodiscard]] bool has_news() const { return !reached_.empty(); }

 private:
  // What has happened to some rows of a table.
  struct Wave {
    TableName table;
    bool removes = false;
    bool updates_all = false;
    std::set<std::string> updates;  // Columns, in lower case.

    [[nodiscard]] bool changes(const std::vector<std::string>& columns) const;
  };

  // Decodes a parent's referenced columns alone.
  struct Probe {
    std::string table_map;
    std::unique_ptr<RowPlan> plan;  // Null if they cannot be found.
  };

  [[nodiscard]] std::unique_ptr<RowPlan> plan_for(const TableName& parent, std::string_view table_map);
  [[nodiscard]] Wave wave_of_updates(const TableName& parent, std::string_view table_map, const RowsEvent& rows);
  void spread(Wave first);

  Dialect& dialect_;
  const SchemaHistory& history_;
  TableLedger& ledger_;
  CascadeMap map_;
  std::map<TableName, Probe> probes_;
  Arena arena_;
  std::map<TableName, std::string> reached_;  // With the key that led there.
};

}  // namespace tailrace::mysql
