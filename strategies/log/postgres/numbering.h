#pragma once

#include <optional>
#include <vector>

#include "strategies/log/postgres/layout.h"
#include "strategies/log/postgres/pgoutput.h"

namespace tailrace::postgres {

// Which column of the catalog each one of a relation message is. The message has only their names.
struct Numbering {
  std::vector<int> numbers;  // Negative for one that the catalog has no trace of.
  bool is_certain = true;
};

// `told` is the table before transaction `xid`, and `now` some time after it, or null if it is gone.
[[nodiscard]] Numbering number_columns(const Definition& told, const pgoutput::Relation& relation, Xid xid,
                                       const Definition* now);

// Where the column with that number is in the shape.
[[nodiscard]] std::optional<std::size_t> place_of(const Definition& table, int number);

}  // namespace tailrace::postgres
