#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/batch.h"
#include "core/table_ledger.h"
#include "strategies/log/mysql/dialect.h"
#include "strategies/log/mysql/log_reader.h"
#include "strategies/log/mysql/row_plan.h"
#include "strategies/log/mysql/schema_tracker.h"

namespace tailrace::mysql {

// Turns the steps of one transaction after another into records.
//
// Invariant: a row that was rolled back never leaves in a batch unnoticed. Until a batch is handed over its rows can
// be taken back; a rollback that reaches further loses the table.
class Assembler {
 public:
  // `resume` is the part of the first transaction that an earlier reader has delivered.
  Assembler(const Capture& capture, Dialect& dialect, LogReader& reader, TableLedger& ledger, SchemaTracker& schema,
            std::optional<Partial> resume);

  void begin(const Batch& batch);
  void statement(Batch& batch);
  void table_map();
  void rows(Batch& batch);
  void undo_all(Batch& batch) { undo(batch, {.records = first_record_}); }

  // The batch is handed over, and the transaction goes on in an empty one.
  [[nodiscard]] Partial split(const Batch& batch);

  // How many row events the table has had, delivered or not.
  [[nodiscard]] std::uint64_t row_events(const TableName& name) const;

 private:
  // A captured table's share of the current transaction.
  struct Tally {
    TableName name;
    std::uint64_t seed = 0;  // Sets its events' ids apart.
    std::uint64_t row_events = 0;
    std::uint64_t transaction = 0;
    std::uint64_t rows = 0;
    std::uint32_t first_timestamp = 0;
    std::uint64_t reported_in = 0;  // The last transaction with an unlogged change.
  };

  // What a table id stands for.
  struct Mapping {
    std::string body;        // Of its table map.
    Tally* tally = nullptr;  // Null if the table is not captured.
    std::optional<std::vector<WireColumn>> wire;
    std::uint64_t looked_up_in = 0;  // The version of the ledger that `state` is from.
    TableStates::Entry state;
    TablePtr shape;  // What `plan` was compiled for.
    std::unique_ptr<RowPlan> plan;
  };

  // A point in the transaction.
  struct Savepoint {
    std::size_t records = 0;
    std::size_t batches = 0;  // How often it had been split.
  };

  [[nodiscard]] TableLedger::Cause cause(Batch& batch, std::string_view sql = {});
  [[nodiscard]] bool is_repeat() const { return steps_ <= repeated_steps_; }
  [[nodiscard]] std::uint64_t ledger_version();
  [[nodiscard]] Savepoint savepoint_named(const std::string& name);
  [[nodiscard]] bool ready(Mapping& mapping, Batch& batch);
  void decode(const RowsEvent& event, Mapping& mapping, Batch& batch);
  void report(Tally& tally, const std::string& reason, Batch& batch);
  void undo(Batch& batch, Savepoint savepoint);

  const Capture& capture_;
  Dialect& dialect_;
  LogReader& reader_;
  TableLedger& ledger_;
  SchemaTracker& schema_;
  std::optional<Partial> resume_;
  TableStates seen_;
  std::uint64_t versions_seen_ = 0;
  std::map<TableName, Tally> tallies_;
  std::unordered_map<std::uint64_t, Mapping> mappings_;

  std::uint64_t transaction_ = 0;  // Counts them.
  std::uint64_t steps_ = 0;        // Its statements and row events so far.
  std::uint64_t repeated_steps_ = 0;
  std::size_t first_record_ = 0;
  std::size_t batches_ = 0;
  std::vector<std::pair<std::string, Savepoint>> savepoints_;
  std::map<TableName, std::size_t> sent_;  // For each transactional table, the last batch handed over with its rows.
  bool has_seen_xa_ = false;
};

}  // namespace tailrace::mysql
