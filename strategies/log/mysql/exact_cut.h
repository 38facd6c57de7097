#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/table.h"
#include "core/units.h"
#include "strategies/log/mysql/log_reader.h"
#include "strategies/log/mysql/server.h"

namespace tailrace::mysql {

// Opens a read of a whole table whose place in the log is known exactly, which a table without a key needs: there a
// change can neither be applied twice nor matched to a row of the snapshot.
//
// MariaDB names its snapshot's place. MySQL does not, so tailrace first tries for a moment in which nothing commits to
// the table, and only then locks it while it starts the snapshot and reads the log's end.
class ExactCut {
 public:
  struct Cut {
    LogOffset at;
    // Otherwise the read holds only if the table had no change from before try_cut() up to `at`.
    bool certain = false;
    // Even a certain one does not hold if an XA transaction on the table commits between here and `at`: a prepared
    // one waits for no lock, and its commit reaches the log and the engine at different times.
    LogOffset locked_at;
  };

  ExactCut(BinlogServer& server, TablePtr table, std::string select);

  // Empty if a lock was not granted in time. Each call gives up the cut before it.
  // Throws ErrorKind::unfit when the table stays busy and may not be locked.
  [[nodiscard]] std::optional<Cut> try_cut();

  // The session, streaming the rows of the last cut.
  [[nodiscard]] Session& rows();

 private:
  [[nodiscard]] std::optional<Cut> cut_under_lock(bool keep_readers_out);
  void start_snapshot();
  void hold_definition();

  BinlogServer& server_;
  const TablePtr table_;
  const std::string select_;
  const Deadline started_ = Clock::now();
  std::unique_ptr<Session> session_;
  bool streaming_ = false;
  bool may_lock_ = true;
  bool may_lock_for_writing_ = true;
};

}  // namespace tailrace::mysql
