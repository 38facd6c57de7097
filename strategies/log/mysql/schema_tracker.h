#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/change_source.h"
#include "core/table_ledger.h"
#include "strategies/log/mysql/log_reader.h"
#include "strategies/log/mysql/server.h"
#include "strategies/log/mysql/statement.h"

namespace tailrace::mysql {

// Keeps the ledger's shapes true at the reader's position.
//
// The catalog shows tables as they are now, and the reader may be far behind. Invariant: a shape is taken from the
// catalog only after the log between the reader and that moment has been searched, and holds no DDL on the table.
// Once known, a shape is saved with the position. DDL that could change it is not followed: it loses the table.
class SchemaTracker {
 public:
  SchemaTracker(const Capture& capture, BinlogServer& server, const LogReader& reader, TableLedger& ledger,
                Notes history)
      : capture_(capture), server_(server), reader_(reader), ledger_(ledger), history_(std::move(history)) {}

  [[nodiscard]] bool captures(const TableName& name) const { return is_captured(capture_.tables, name); }

  // Brings the ledger in line with the config, and describes the tables that have no shape.
  void start(const TableLedger::Cause& cause);

  // Gives each table the shape that it has at the reader's position, where that can be known, and removes those that
  // do not exist.
  void describe(std::span<const TableName> names, const TableLedger::Cause& cause);

  // Some DDL between the reader and the log's end may change the table.
  [[nodiscard]] bool changes_ahead(const TableName& name);

  // The statement is the reader's current one.
  void apply(const Statement& statement, const TableLedger::Cause& cause);

  // Rows of a captured table come under this table map. Returns the table's state; if its changes flow, its shape
  // agrees with the map.
  [[nodiscard]] TableStates::Entry meet(const TableName& name, const TableMapEvent& map,
                                        const TableLedger::Cause& cause);

  // To be saved with the position.
  [[nodiscard]] const Notes& history() const { return history_; }

 private:
  void compare_with_catalog(const std::vector<TablePtr>& shapes);
  void search_ahead();
  [[nodiscard]] bool seen_ahead(const TableName& name) const;
  void apply_to(const TableName& name, const Statement& statement, const TableLedger::Cause& cause);

  const Capture& capture_;
  BinlogServer& server_;
  const LogReader& reader_;
  TableLedger& ledger_;
  Notes history_;
  std::optional<Mark> searched_;             // How far ahead the log has been searched.
  std::map<TableName, LogOffset> last_ddl_;  // Without a table's name, a database that was dropped.
  bool warned_of_statements_ = false;
};

}  // namespace tailrace::mysql
