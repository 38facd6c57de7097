#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "strategies/log/postgres/layout.h"
#include "strategies/log/postgres/server.h"

namespace tailrace::postgres {

// A table as the catalog has it, with the evidence of how it came to be so.
struct Sighting : Definition {
  // By column name: the value of the rows that are older than the column, until the table is rewritten.
  std::map<std::string, std::string> defaults;
  // By heap: transactions that have made its present file, or have altered it since.
  std::map<Oid, std::set<Xid>> makers;
  // Never attached, so they have brought no rows. Each with the transaction that made it.
  std::map<Oid, Xid> born_as_partitions;
  Xid keyed_by = 0;  // The transaction that made the key, or a later one.

  bool is_listed = false;           // In the publication, if perhaps with a filter.
  bool is_owned = false;            // The account may publish it.
  bool is_readable = false;         // It may read every row and column.
  std::optional<Finding> obstacle;  // Why it must not be published.
};

// One state of the catalog.
struct Look {
  enum class Publication : std::uint8_t { missing, altered, sound };

  Visibility visibility;
  Publication publication = Publication::missing;
  bool owns_publication = false;
  std::map<Oid, Sighting> tables;
  std::vector<TableName> strays;  // Published, and not among the tables.

  [[nodiscard]] const Sighting* find(Oid oid) const {
    const auto found = tables.find(oid);
    return found == tables.end() ? nullptr : &found->second;
  }
};

// Neither of these takes a lock on a table.
// At the tables that the pipeline names.
[[nodiscard]] Look look_at_all(WalServer& server);
// At one, whatever it is now called. Within a transaction, as that sees it.
[[nodiscard]] Look look_at(WalServer& server, Oid table);

// The table's heaps whose first pages hold a row that one of those transactions wrote. It waits for the table's lock.
[[nodiscard]] std::set<Oid> heaps_begun_by(WalServer& server, const TableName& table, const std::set<Xid>& writers);

}  // namespace tailrace::postgres
