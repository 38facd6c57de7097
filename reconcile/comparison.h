#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "reconcile/desk.h"
#include "reconcile/recheck.h"
#include "tailrace/report.h"

namespace tailrace::reconcile {

// One sink's tables beside the source's. A first pass over all rows leaves suspects. These are read again under a
// Watch, and count only if nothing has changed them since the sink's position. Used by one thread.
class Comparison {
 public:
  struct Parts {
    const Captured& captured;
    Holdings& holdings;
    Desk& desk;
    const VerifyOptions& options;
    std::function<void(const Progress&)> on_progress;
    std::stop_token stop;
  };

  // What is known of a table.
  struct Case {
    TableName name;
    Verdict verdict;
    bool has_key = false;
    bool is_absent = false;    // From the destination.
    bool is_unlike = false;    // Its copy cannot be read as the table, as when it lacks a column.
    bool is_gone = false;      // From the source, and the sink knows.
    bool is_doubtful = false;  // A pending row may stay wrong when its changes have come.
    bool is_reported = false;  // What is found from here on is only counted as remaining.
    std::uint64_t shape = 0;   // The fingerprint under which its suspects were found.
  };

  Comparison(Parts parts, const std::vector<TableName>& tables);

  [[nodiscard]] std::vector<Case>& cases() { return cases_; }
  [[nodiscard]] Suspects& suspects() { return suspects_; }

  // Compares these tables from the start. Their confirmed suspects are then the rows that differ.
  void compare(std::vector<std::size_t> tables);
  // Looks once more at the rows that have been found to differ.
  void compare_confirmed();

  // Calls `work` again after a temporary failure, with a new connection.
  void attempt(const std::function<void()>& work);

 private:
  struct Lot;

  [[nodiscard]] sql::Source& connection();
  void sift_table(std::size_t table, const Checkpoint& checkpoint);
  void postpone(std::size_t table, const std::string& reason);
  void settle();
  // Returns the last of them that it has looked at.
  Suspect settle_lot(const std::vector<Suspect>& suspects);
  void recheck(Lot& lot, const Checkpoint& checkpoint);
  // Counts as touched the differing rows that the source no longer has as the recheck found them.
  void note_moved(Lot& lot, const Checkpoint& checkpoint);
  void judge(const Lot& lot);
  void count(Case& table, Difference difference) const;

  const Parts parts_;
  std::vector<Case> cases_;
  Suspects suspects_;
  std::set<std::size_t> doubtful_;  // The tables that the last look has left so.
  Pace pace_;
  std::unique_ptr<sql::Source> connection_;
};

}  // namespace tailrace::reconcile
