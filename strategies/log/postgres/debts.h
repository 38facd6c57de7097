#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/notes.h"
#include "strategies/log/postgres/lsn.h"

namespace tailrace::postgres {

// The rows that a sink holds only in part, and that are to be read again by key. They are kept with the position.
class Debts {
 public:
  struct Account {
    std::map<std::string, Lsn> keys;  // Packed, each with the commit since which it is owed.
    std::optional<Lsn> everything;    // There were too many, so the whole table is.
    std::size_t bytes = 0;
  };

  explicit Debts(const Notes& notes);

  [[nodiscard]] const std::map<Oid, Account>& accounts() const { return accounts_; }
  [[nodiscard]] bool has(Oid table) const { return accounts_.contains(table); }
  [[nodiscard]] bool has_older_than(Lsn lsn) const;
  [[nodiscard]] std::vector<std::string> oldest_keys(Oid table) const;

  void add(Oid table, std::string key, Lsn commit);
  void add_everything(Oid table, Lsn commit);
  void settle(Oid table, const std::string& key);
  void close(Oid table);

  // Brings the notes up to date.
  void save(Notes& notes);

 private:
  std::map<Oid, Account> accounts_;
  std::set<Oid> unsaved_;
};

}  // namespace tailrace::postgres
