#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/arena.h"
#include "core/table.h"
#include "core/units.h"
#include "sql/mysql/column_type.h"
#include "sql/mysql/session.h"
#include "tailrace/value.h"

namespace tailrace::mysql {

// The members of an ENUM or SET, which the log gives by number.
//
// The catalog shows `?` for every character outside the Basic Multilingual Plane. A label with a `?` is therefore in
// doubt until it has been read from a live row, and no value is made from a label in doubt.
class Labels {
 public:
  // The label of a member, counted from 0, as some row of the table holds it now.
  using Finder = std::function<std::optional<std::string>(const TableName&, const Column&, std::size_t member)>;

  // Asks `session`, which must outlive the result.
  [[nodiscard]] static Finder ask(Session& session);
  // Without a server: the label as the type lists it, or its number if the type lists none.
  [[nodiscard]] static Finder as_listed();

  Labels(TableName table, Column column, std::vector<std::string> listed, Finder finder);

  // Both are absent if a label cannot be known.
  [[nodiscard]] Value of_enum(std::uint64_t number, Arena& arena);
  [[nodiscard]] Value of_set(std::uint64_t bits, Arena& arena);

 private:
  struct Member {
    std::optional<std::string> label;
    Deadline next_search;  // A search that fails reads the whole table.
  };

  [[nodiscard]] const std::string* label(std::size_t member);

  TableName table_;
  Column column_;
  std::vector<std::string> listed_;
  Finder finder_;
  std::vector<Member> members_;
};

}  // namespace tailrace::mysql
