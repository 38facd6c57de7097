#pragma once

#include <memory>
#include <vector>

#include "core/batch.h"
#include "core/table_filter.h"

namespace tailrace {

// A batch as a sink with its own `tables` is to get it. To that sink, a table that is renamed across the edge of the
// filter is one that is gone, or one that has come with rows that it has never been sent.
struct SinkView {
  std::shared_ptr<Batch> own;      // Holds the events that are this sink's alone. Null if there are none.
  std::vector<TableName> to_read;  // The tables that have come. For a sink without snapshots they drift instead.

  // Appends to `records`.
  SinkView(const Batch& batch, const TableFilter& tables, bool takes_snapshots, std::vector<Record>& records);
};

}  // namespace tailrace
