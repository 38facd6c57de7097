#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "strategies/log/mysql/log_reader.h"
#include "strategies/log/mysql/server.h"

namespace tailrace::mysql {

// The transactions that are logged around the start of a snapshot. Used by one thread.
class SeamWindow {
 public:
  struct Transaction {
    std::string name;
    Mark before;
    LogOffset end;
    std::vector<std::uint64_t> shadow_ids;  // Some of the rows that it has added to the shadow table.
    bool has_statements = false;
  };

  SeamWindow(BinlogServer& server, const Mark& start, TableName shadow);

  // Reads on until queries see everything before the window. False if they do not by then.
  [[nodiscard]] bool await_start(Deadline give_up);
  // Reads on, and lists the transactions. Returns the mark after the last.
  Mark list_up_to(const Mark& end);
  // Reads on, and only looks for disturbances.
  void look_up_to(const Mark& end);

  [[nodiscard]] const std::vector<Transaction>& transactions() const { return transactions_; }
  // What it has met that no seam can be near. Empty if nothing.
  [[nodiscard]] const std::string& disturbance() const { return disturbance_; }

 private:
  void step(Deadline deadline, bool lists);
  void note_shadow_row();

  BinlogServer& server_;
  const Mark start_;
  const TableName shadow_;
  const std::unique_ptr<LogReader> reader_;
  std::optional<std::uint64_t> shadow_map_;
  std::vector<Transaction> transactions_;
  std::string disturbance_;
};

}  // namespace tailrace::mysql
