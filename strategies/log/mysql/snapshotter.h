#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/batch.h"
#include "core/table_ledger.h"
#include "sql/mysql/table_scan.h"
#include "strategies/log/mysql/assembler.h"
#include "strategies/log/mysql/exact_cut.h"
#include "strategies/log/mysql/schema_tracker.h"
#include "strategies/log/mysql/server.h"

namespace tailrace::mysql {

// Weaves the rows of tables that await a snapshot into the stream, without locks.
//
// Invariant: a row is sent as it is at the point of the stream where it is sent. For each chunk:
//  1. Note where the stream stands, and from then on the keys that it changes.
//  2. Wait until queries see everything up to there, since the log runs ahead of them.
//  3. Read the chunk, and then the log's end, which lies after whatever the read saw.
//  4. Let the stream reach that end, and send the rows whose keys it has not changed since step 1.
// A row that is left out has been sent whole by its change. A table without a key is read in one piece at an ExactCut.
class Snapshotter {
 public:
  Snapshotter(BinlogServer& server, const LogReader& reader, TableLedger& ledger, SchemaTracker& schema,
              const Assembler& assembler);

  // A table that was being read in one piece has to start over.
  void start();

  // The stream's records, once they can no longer be rolled back.
  void observe(std::span<const Record> records) {
    if (window_) note_changes(records);
  }

  // There is something to do. Ask between every two transactions, so that the stream does not run past a cut.
  [[nodiscard]] bool is_due() const;
  // When that will be so even if the stream stands still.
  [[nodiscard]] Deadline due_by() const;
  // True if the batch should go out before the stream goes on.
  [[nodiscard]] bool step(Batch& batch);

 private:
  // The table that is being read.
  struct Subject {
    TablePtr shape;
    ProjectionPtr shown;
    TableScan scan;
    std::uint64_t rows_expected = 0;
    std::size_t chunk_rows = 0;
    std::unique_ptr<ExactCut> cut;  // If it is read in one piece.
    bool streaming = false;
  };

  // One try at a chunk, or at a cut.
  struct Window {
    TableStates::Entry state;  // A new shape or phase in the ledger voids the try.
    Mark opened_at;
    std::uint64_t transactions = 0;  // As counted then.
    std::uint64_t row_events = 0;
    std::unordered_set<std::string> changed;
    bool voided = false;

    bool was_read = false;
    bool certain = false;
    bool table_changed = false;  // The query did not find the table as it was described.
    Arena arena;
    std::vector<const Value*> rows;
    std::string resume_key;
    bool is_last = false;
  };

  [[nodiscard]] bool choose_table(Batch& batch);
  [[nodiscard]] bool clear_tables(Batch& batch);
  void read(Subject& subject, Window& window);
  void read_chunk(Subject& subject, Window& window);
  [[nodiscard]] bool close(Subject& subject, Window& window, Batch& batch);
  void stream_piece(Subject& subject, Batch& batch);
  void send(const Subject& subject, std::span<const Value* const> rows, std::string resume_key, bool is_last,
            Batch& batch);
  void note_changes(std::span<const Record> records);

  BinlogServer& server_;
  const LogReader& reader_;
  TableLedger& ledger_;
  SchemaTracker& schema_;
  const Assembler& assembler_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<Subject> subject_;
  std::unique_ptr<Window> window_;
  bool has_caught_up_ = false;
  bool catching_up_ = false;
  // Nothing is to be done before both.
  LogOffset wait_for_;
  std::optional<Deadline> wait_until_;
};

}  // namespace tailrace::mysql
