#include "engine/partial_rows.h"

#include <algorithm>

#include "core/packing.h"

namespace tailrace {

void PartialRows::note_change(const Record& record) {
  const Table& table = record.table();
  if (!record.is_row() || table.key.empty()) return;
  const bool is_partial =
      record.after != nullptr && std::ranges::any_of(std::span(record.after, table.columns.size()), &Value::is_absent);
  if (!is_partial && !tables_.contains(table.name)) return;
  Rows& rows = tables_[table.name];
  if (!rows.shown) rows.shown = std::make_shared<const Projection>(*record.shown);
  std::vector<Value> key(table.columns.size());
  for (const KeyPart& part : table.key) key[part.column] = record.key_value(part.column);
  rows.keys.erase(packed_key(table, record.before != nullptr ? record.before : key.data()));
  if (is_partial) rows.keys.insert(packed_key(table, key.data()));
}

void PartialRows::note_read(const Record& record) {
  if (record.op == Op::read) read_again_.insert(record.table().name);
}

void PartialRows::read(sql::Source& snapshot, Batch& batch) const {
  for (const auto& [name, rows] : tables_) {
    if (!read_again_.contains(name)) continue;
    const Table& table = rows.shown->table;
    std::vector<const Value*> wanted;
    wanted.reserve(rows.keys.size());
    for (const std::string& key : rows.keys) wanted.push_back(row_of_key(table, key, batch.arena));
    Record record{.op = Op::read, .shown = batch.hold(rows.shown), .origin = batch.hold(Origin::unique())};
    for (const Value* const row : snapshot.scan(table)->read_like(wanted, batch.arena)) {
      record.after = row;
      batch.records.push_back(record);
      ++record.ordinal;
    }
  }
}

}  // namespace tailrace
