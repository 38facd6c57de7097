#pragma once

#include "sql/source.h"
#include "strategies/polling/journal.h"
#include "strategies/polling/table_watch.h"

// Some changes cannot be taken at their word: an image lacks a value, a column was added before its triggers were, a
// trigger of the application has changed the row out of turn, or MariaDB has logged an UPDATE IGNORE that it then
// turned down.
//
// They are sent as they are, and the table's key index notes what the sinks then hold for their keys. A row is sent
// again, as `r` or `d`, as soon as a later change or the table itself shows that to be wrong.
namespace tailrace::trigger {

// Call it before each change of a table with doubts is added to the outbox, and before each doubtful one.
// The table has a key, which the images hold.
void note_change(polling::Journal& journal, const polling::Watched& table, const Value* before, const Value* after,
                 bool is_doubtful);

// Compares the noted rows with the table, and forgets them. The outbox has every change that `snapshot` sees.
void resolve_doubts(polling::Journal& journal, const polling::Watched& table, sql::Source& snapshot);

}  // namespace tailrace::trigger
