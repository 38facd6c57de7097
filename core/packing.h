#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/table.h"
#include "tailrace/value.h"

// Numbers, texts and values as bytes. They are stored, so their form is part of the position store's format.
namespace tailrace {

class Packer {
 public:
  // Seven bits to a byte, the lowest first.
  Packer& number(std::uint64_t number);
  Packer& signed_number(std::int64_t number) { return this->number(static_cast<std::uint64_t>(number)); }
  Packer& flag(bool flag) { return number(flag ? 1 : 0); }
  Packer& text(std::string_view text);
  Packer& texts(std::span<const std::string> texts);
  Packer& name(const TableName& name) { return text(name.db).text(name.table).text(name.schema); }
  // Equal values give equal bytes, and integers of one sign sort as their bytes do.
  Packer& value(const Value& value);
  Packer& row(std::span<const Value> values);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  void clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

// What it returns points into the bytes. Reading past their end throws ErrorKind::data_loss.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::uint64_t number();
  [[nodiscard]] std::int64_t signed_number() { return static_cast<std::int64_t>(number()); }
  [[nodiscard]] bool flag() { return number() != 0; }
  [[nodiscard]] std::string_view text() { return take(number()); }
  [[nodiscard]] std::vector<std::string> texts();
  [[nodiscard]] Value value();
  [[nodiscard]] Value* row(std::size_t size, Arena& arena);

 private:
  std::string_view take(std::size_t size);

  std::string_view rest_;
};

// The key columns of `row`, in the key's order.
[[nodiscard]] std::string packed_key(const Table& table, const Value* row);
// A row of `table` in which only the key is present.
[[nodiscard]] Value* row_of_key(const Table& table, std::string_view key, Arena& arena);
// Of all the columns of `table`. Always odd.
[[nodiscard]] std::uint64_t row_hash(const Table& table, const Value* row);

}  // namespace tailrace
