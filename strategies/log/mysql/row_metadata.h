#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/mysql/definition.h"
#include "strategies/log/mysql/dialect.h"
#include "strategies/log/mysql/event.h"

namespace tailrace::mysql {

// All that a table map says of its table. Beyond the types, that depends on binlog_row_metadata: nothing before
// MySQL 8 and by default on MariaDB, signs and character sets with MINIMAL, and names, labels and the key with FULL.
class RowMetadata {
 public:
  // Throws ErrorKind::data_loss for a type that no supported server writes.
  RowMetadata(const TableMapEvent& map, Dialect& dialect);

  [[nodiscard]] const std::vector<WireColumn>& wire() const { return wire_; }
  [[nodiscard]] bool is_full() const { return !columns_.front().name.empty(); }
  // It has a column that may be MariaDB's UUID, INET4 or INET6, which are logged as BINARY.
  [[nodiscard]] bool hides_a_type() const;

  // Nothing that it says, beyond the types, speaks against `shape`.
  [[nodiscard]] bool allows(const Table& shape) const;

  // Puts its labels in the place of those that the catalog could not show. False if there are none such.
  bool spell_out_labels(Definition& table) const;

  // The character set of a text column, if it is given or the column's length in bytes tells it.
  [[nodiscard]] std::optional<std::string> charset_of_column(const Column& column, std::size_t number) const;
  [[nodiscard]] bool gives_charset(std::size_t number) const { return !columns_.at(number).collation.empty(); }

  // The table as far as it tells. Columns without a name are @1, @2 and so on.
  [[nodiscard]] Definition definition(const TableName& name) const;

 private:
  struct Facts {
    bool nullable = false;
    std::optional<bool> is_unsigned;
    std::string collation;
    std::string name;
    std::vector<std::string> labels;
    std::size_t variety = 0;  // Of a geometry, or a vector's dimensions.
  };

  template <typename Filter>
  [[nodiscard]] std::vector<Facts*> columns_where(const Filter& filter);
  void read_field(unsigned type, std::string_view value);
  void read_collations(const std::vector<Facts*>& columns, bool has_default, std::string_view value);
  void read_key(bool has_prefixes, std::string_view value);
  [[nodiscard]] bool allows(const Column& column, std::size_t number) const;
  [[nodiscard]] Column column(std::size_t number) const;

  Dialect& dialect_;
  std::vector<WireColumn> wire_;
  std::vector<Facts> columns_;
  std::vector<std::pair<std::size_t, unsigned>> key_;  // Columns, each with its prefix.
};

}  // namespace tailrace::mysql
