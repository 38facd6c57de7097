#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/batch.h"
#include "core/table_ledger.h"
#include "sql/mysql/table_scan.h"
#include "strategies/log/mysql/assembler.h"
#include "strategies/log/mysql/exact_cut.h"
#include "strategies/log/mysql/schema_tracker.h"
#include "strategies/log/mysql/server.h"
#include "strategies/log/mysql/window.h"

namespace tailrace::mysql {

// Weaves the rows of tables that await a snapshot into the stream, without locks.
//
// Each chunk goes through a Window. A table without a key is read in one piece at an ExactCut.
class Snapshotter {
 public:
  Snapshotter(BinlogServer& server, const LogReader& reader, TableLedger& ledger, SchemaTracker& schema,
              const Assembler& assembler);

  // A table that was being read in one piece has to start over.
  void start();

  // The stream's records, once they can no longer be rolled back.
  void observe(std::span<const Record> records, const Gaps& gaps) {
    if (attempt_) attempt_->window.observe(records, gaps);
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
  struct Attempt {
    Window window;
    Activity activity;  // When it was opened.
    std::optional<ExactCut::Cut> cut;
    bool table_changed = false;  // The query did not find the table as it was described.
    std::string resume_key;
    bool is_last = false;
  };

  [[nodiscard]] bool choose_table(Batch& batch);
  [[nodiscard]] bool clear_tables(Batch& batch);
  void read(Subject& subject, Attempt& attempt);
  void read_chunk(Subject& subject, Attempt& attempt);
  [[nodiscard]] bool close(Subject& subject, Attempt& attempt, Batch& batch);
  void stream_piece(Subject& subject, Batch& batch);
  void send(const Subject& subject, std::span<const Value* const> rows, std::string resume_key, bool is_last,
            Batch& batch);

  BinlogServer& server_;
  const LogReader& reader_;
  TableLedger& ledger_;
  SchemaTracker& schema_;
  const Assembler& assembler_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<Subject> subject_;
  std::unique_ptr<Attempt> attempt_;
  bool has_caught_up_ = false;
  bool catching_up_ = false;
  // Nothing is to be done before both.
  LogOffset wait_for_;
  std::optional<Deadline> wait_until_;
};

}  // namespace tailrace::mysql
