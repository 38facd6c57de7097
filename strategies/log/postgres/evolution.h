#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "strategies/log/postgres/catalog.h"
#include "strategies/log/postgres/pgoutput.h"

// What has happened to a table between two moments. The log holds no DDL, so this is inferred: from how the table was
// `told` to the sink, from a relation message, which is exact and says little, and from the catalog, which says much
// but only as it is `now`, at some later moment. Columns keep their order and their numbers, and new ones come last.
//
// Invariant: whatever may have changed a value, and cannot be told exactly, is a doubt.
namespace tailrace::postgres {

struct Evolution {
  struct Lineage {
    std::string renamed_from;
    bool has_fill = false;            // It was added, and what the existing rows took is known.
    std::optional<std::string> fill;  // As the server prints it. Empty for NULL.
  };

  Definition next;
  std::vector<Lineage> lineages;  // One for each of its columns.
  std::string doubt;
};

// What the inference may ask of the source.
struct Evidence {
  const ColumnRules& rules;
  bool is_empty = false;  // The table has no rows.
  std::function<Column(Oid type, std::int32_t modifier)> column_of_type;
  std::function<bool(Oid heap)> holds_rows;
};

// To the table as it was in transaction `xid`. `now` sees that transaction, and is null if the table is gone.
[[nodiscard]] Evolution evolve(const Definition& told, const pgoutput::Relation& relation, Xid xid, const Sighting* now,
                               const Evidence& evidence);
// To the table as it is now.
[[nodiscard]] Evolution evolve(const Definition& told, const Sighting& now, const Evidence& evidence);

// Takes over the files that a logged TRUNCATE in transaction `xid` has made, so that they raise no doubt.
// `is_empty` is as the transaction has left the table.
void explain_files(Layout& told, const Sighting& now, Xid xid, bool is_empty);

// Hides the columns that a rule has removed under other names, and still would.
void follow_rules(Definition& table, const ColumnRules& rules);

}  // namespace tailrace::postgres
