#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"
#include "strategies/log/postgres/lsn.h"

namespace tailrace::postgres {

// What the catalog has on a column, beyond its part of the shape.
struct Attribute {
  int number = 0;  // Outlasts a rename, and is never used again. Negative if it is not known.
  Oid type = 0;
  std::int32_t modifier = 0;
  Xid version = 0;     // The transaction that last altered it.
  Oid expression = 0;  // Of a generated column. New whenever that is set.
  bool is_logged = true;
  // The names under which a column rule last removed it, so that the rule can follow a rename.
  TableName withheld_in;
  std::string withheld_as;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

// What holds rows: a plain table itself, or each leaf of a partitioned one.
struct Heap {
  Oid file = 0;      // New with every rewrite and every TRUNCATE. 0 for a partition that only the stream has shown.
  std::string link;  // New whenever it, or a partition above it, is attached.

  friend bool operator==(const Heap&, const Heap&) = default;
};

// All that tells whether a table's rows still mean what they did. It is kept with the position.
struct Layout {
  std::vector<Attribute> attributes;  // One for each column of the shape.
  int last_number = 0;                // Dropped columns included.
  bool is_partitioned = false;
  Oid key = 0;  // The constraint or index that keeps the key's values apart. New whenever that is made anew.
  std::map<Oid, Heap> heaps;
  std::set<std::string> type_parts;  // Each a word, a column's number and an id of what its values are made of.
  std::string membership;            // New whenever it enters the publication. Empty while it is not in it.

  [[nodiscard]] std::string encode() const;
  // Throws ErrorKind::data_loss for damage.
  [[nodiscard]] static Layout decode(std::string_view text);

  friend bool operator==(const Layout&, const Layout&) = default;
};

// A table at one moment.
struct Definition {
  Table shape;
  Layout layout;

  friend bool operator==(const Definition&, const Definition&) = default;
};

// The bytes of a note that holds them in hex. Throws ErrorKind::data_loss for damage.
[[nodiscard]] std::string bytes_of_note(std::string_view text);

}  // namespace tailrace::postgres
