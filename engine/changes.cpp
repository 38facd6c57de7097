#include "tailrace/changes.h"

#include <fmt/core.h>

#include "core/batch.h"
#include "sinks/encoder.h"
#include "sinks/json.h"

namespace tailrace {

std::size_t Row::size() const {
  if (image_ != nullptr) return record_->table().columns.size();
  return record_->is_row() ? record_->table().key.size() : 0;
}

std::size_t Row::column_at(std::size_t index) const {
  if (index >= size()) throw std::out_of_range("a row has no column with that index");
  return image_ != nullptr ? index : record_->table().key[index].column;
}

std::string_view Row::name(std::size_t index) const { return record_->table().columns[column_at(index)].name; }

Value Row::value(std::size_t index) const {
  return image_ != nullptr ? image_[column_at(index)] : record_->key_value(column_at(index));
}

Value Row::operator[](std::string_view column) const {
  for (std::size_t i = 0; i < size(); ++i) {
    if (name(i) == column) return value(i);
  }
  return {};
}

std::string Row::json() const {
  Buffer out;
  out.append("{");
  for (std::size_t i = 0; i < size(); ++i) {
    const Value field = value(i);
    if (field.is_absent()) continue;
    out.append((out.size() > 1 ? "," : "") + json::quote(name(i)) + ":");
    out.keep(json::write_value(out.reserve(json::most_bytes(field)), field));
  }
  out.append("}");
  return std::string(out.view());
}

Op Change::op() const { return record_->op; }

std::string Change::id() const {
  return fmt::format("{}.{}", std::string_view(record_->origin->id.data(), record_->origin->id.size()),
                     record_->ordinal);
}

std::string_view Change::db() const { return record_->table().name.db; }

std::string_view Change::schema() const { return record_->table().name.schema; }

std::string_view Change::table() const { return record_->table().name.table; }

std::int64_t Change::ts_ms() const { return record_->origin->ts_ms; }

std::string_view Change::tx() const { return record_->origin->tx; }

std::optional<Row> Change::before() const {
  return record_->before != nullptr ? std::optional(Row(*record_, record_->before)) : std::nullopt;
}

std::optional<Row> Change::after() const {
  return record_->after != nullptr ? std::optional(Row(*record_, record_->after)) : std::nullopt;
}

std::string Change::json() const {
  Buffer out;
  encoder_->encode(*record_, seq_, out);
  return std::string(out.view().substr(0, out.size() - 1));
}

Change Changes::operator[](std::size_t index) const {
  if (index >= size_) throw std::out_of_range("a batch has no change with that index");
  return {records_[index], first_seq_ + index, *encoder_};
}

}  // namespace tailrace
