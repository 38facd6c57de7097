#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "core/batch.h"
#include "strategies/log/postgres/pgoutput.h"

namespace tailrace::postgres {

// Turns the images of one relation into the rows that events show. Columns are matched by name.
class RowPlan {
 public:
  struct Rows {
    const Value* before = nullptr;
    const Value* after = nullptr;
    bool is_identified = true;  // They tell which row has changed.
    bool is_partial = false;    // `after` lacks a large value that has not changed.
    bool moves_key = false;     // It may be another in `before` than in `after`.
  };

  // What a NULL means in an old image, outside the key.
  enum class OldNulls : std::uint8_t { as_marked, real, unknown };

  RowPlan() = default;
  RowPlan(const pgoutput::Relation& relation, ProjectionPtr shown);

  [[nodiscard]] const ProjectionPtr& shown() const { return shown_; }
  // Some shown column is generated, and not in the log.
  [[nodiscard]] bool lacks_columns() const { return lacks_columns_; }

  // Throws ErrorKind::data_loss if an image does not fit. The rows lie in `arena`.
  [[nodiscard]] Rows decode(pgoutput::Type type, const pgoutput::Change& change, OldNulls nulls, Arena& arena) const;

 private:
  static constexpr std::size_t not_shown = std::numeric_limits<std::size_t>::max();

  [[nodiscard]] Value* blank_row(Arena& arena) const;
  // True if it has left out an unchanged value.
  bool read(std::string_view bytes, Value* row, Value null, Arena& arena) const;

  ProjectionPtr shown_;
  std::vector<std::size_t> places_;  // For each column of the relation.
  bool lacks_columns_ = false;
};

}  // namespace tailrace::postgres
