#pragma once

#include "core/change_source.h"
#include "sql/address.h"
#include "sql/source.h"

// A seam is a snapshot together with the exact place in the log at which it stands. A reader that is opened there
// delivers the transactions that the snapshot does not see, and no others.
//
// Each begin_at_seam() begins a snapshot on `source` and returns its place in `log`, where every table is complete and
// has its shape. It locks nothing. ErrorKind::transient says what has kept it from finding one, and leaves `source` of
// no use.
namespace tailrace {

namespace mysql {
// `shadow_prefix` is that of the pipeline's triggers, or empty if it has none.
[[nodiscard]] Position begin_at_seam(Strategy& log, const Endpoint& endpoint, const std::string& shadow_prefix,
                                     sql::Source& source);
}  // namespace mysql

namespace postgres {
[[nodiscard]] Position begin_at_seam(Strategy& log, const Endpoint& endpoint, sql::Source& source);
}  // namespace postgres

// A position at `mark` from which a reader describes the captured tables, and sends all their changes.
[[nodiscard]] Position position_of_all_tables(Strategy& log, const Mark& mark);
// That reader has found the shape of each, and has had no reason to read one.
[[nodiscard]] bool are_all_described(const TableStates& tables);

}  // namespace tailrace
