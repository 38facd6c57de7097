#include "strategies/log/postgres/chunk.h"

#include <algorithm>

#include "core/packing.h"

namespace tailrace::postgres {
namespace {

// Past this, reading the chunk again is cheaper than keeping it up.
constexpr std::size_t most_added_bytes = 16U << 20U;

}  // namespace

void Chunk::follow(const Record& record, Xid xid, bool is_owed) {
  if (record.shown != shown_.get() || added_bytes_ > most_added_bytes) spoil();
  if (is_spoiled_ || visibility_.sees(xid)) return;
  const Table& table = shown_->table;
  const std::string key = record.after != nullptr ? packed_key(table, record.after) : "";
  if (is_owed && owed_again_.insert(key).second) added_bytes_ += key.size() + sizeof(std::string);
  if (record.before == nullptr) return;
  if (places_.empty()) {
    for (std::size_t i = 0; i < rows_.size(); ++i) places_.emplace(packed_key(table, rows_[i]), i);
  }
  const auto place = places_.find(packed_key(table, record.before));
  if (place == places_.end() || rows_[place->second] == nullptr) return;
  const Value*& row = rows_[place->second];
  // A row that moves to another key has been sent whole by its change, or is owed there.
  if (is_owed || key != place->first) {
    row = nullptr;
    return;
  }
  auto* const merged = arena_.allocate<Value>(table.columns.size());
  Packer packer;
  Unpacker changed(arena_.copy(packer.row({record.after, table.columns.size()}).bytes()));
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Value value = changed.value();
    merged[i] = value.is_absent() ? row[i] : value;
  }
  row = merged;
  added_bytes_ += packer.bytes().size() + (table.columns.size() * sizeof(Value));
}

}  // namespace tailrace::postgres
