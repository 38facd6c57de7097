#include "strategies/log/postgres/row_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "sql/postgres/values.h"
#include "tailrace/error.h"

namespace tailrace::postgres {

RowPlan::RowPlan(const pgoutput::Relation& relation, ProjectionPtr shown) : shown_(std::move(shown)) {
  const std::vector<Column>& columns = shown_->table.columns;
  std::size_t found = 0;
  for (const pgoutput::Relation::Column& column : relation.columns) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(columns, column.name, &Column::name) - columns.begin());
    places_.push_back(place < columns.size() ? place : not_shown);
    if (place < columns.size()) ++found;
  }
  lacks_columns_ = found < columns.size();
}

Value* RowPlan::blank_row(Arena& arena) const {
  const std::size_t size = shown_->table.columns.size();
  auto* const row = arena.allocate<Value>(size);
  std::fill_n(row, size, Value());
  return row;
}

bool RowPlan::read(std::string_view bytes, Value* row, Value null, Arena& arena) const {
  using State = pgoutput::Image::Field::State;
  const Table& table = shown_->table;
  pgoutput::Image image(bytes);
  if (image.size() != places_.size()) pgoutput::Cursor::malformed();
  bool is_partial = false;
  for (const std::size_t place : places_) {
    const pgoutput::Image::Field field = image.next();
    if (place == not_shown) continue;
    if (field.state == State::text) {
      const std::optional<Value> value = to_value(field.text, table.columns[place], arena);
      if (!value) {
        throw Error(ErrorKind::data_loss, fmt::format(R"(a value of "{}" in {} is not of the column's type)",
                                                      table.columns[place].name, table.name.text()));
      }
      row[place] = *value;
    } else if (field.state == State::null) {
      row[place] = null;
    } else {
      is_partial = true;
    }
  }
  return is_partial;
}

RowPlan::Rows RowPlan::decode(pgoutput::Type type, const pgoutput::Change& change, OldNulls nulls, Arena& arena) const {
  const Table& table = shown_->table;
  Rows rows;
  Value* const after = change.new_image.empty() ? nullptr : blank_row(arena);
  if (after != nullptr) rows.is_partial = read(change.new_image, after, Value::null(), arena);
  rows.after = after;
  if (type == pgoutput::Type::insert) return rows;

  Value* const before = blank_row(arena);
  rows.before = before;
  const bool has_old = !change.old_image.empty();
  const bool is_whole = has_old && (nulls == OldNulls::as_marked ? !change.old_is_key : nulls == OldNulls::real);
  if (has_old) read(change.old_image, before, is_whole ? Value::null() : Value(), arena);
  rows.moves_key = has_old && after != nullptr;
  rows.is_identified = is_whole || !table.key.empty();
  for (const KeyPart& part : table.key) {
    // The server leaves the old image out only if the key has stayed.
    if (!has_old && after != nullptr) before[part.column] = after[part.column];
    rows.is_identified &= !before[part.column].is_absent();
  }
  if (!rows.is_partial) return rows;
  rows.is_partial = false;
  for (const std::size_t place : places_) {
    if (place == not_shown || !after[place].is_absent()) continue;
    after[place] = before[place];
    rows.is_partial |= after[place].is_absent();
  }
  return rows;
}

}  // namespace tailrace::postgres
