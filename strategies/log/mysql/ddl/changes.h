#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/table.h"
#include "sql/mysql/definition.h"

// What a CREATE or ALTER says, before anything is known of the table that it meets.
namespace tailrace::mysql::ddl {

// The statement has something whose effect on the table is not known. The text names it, and never holds a value.
class CannotFollow : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

struct Literal {
  enum class Type : std::uint8_t { null, number, string, bytes, now, expression };

  Type type = Type::expression;
  std::string text;
  bool in_brackets = false;
};

// A character set and a collation as they were written. Either may be missing.
struct Encoding {
  static constexpr const char* inherited = "default";

  std::string charset;
  std::string collation;

  [[nodiscard]] bool empty() const { return charset.empty() && collation.empty(); }
};

struct ColumnSpec {
  std::string name;
  std::string type;  // The catalog's word for it, such as "int" for INTEGER.
  std::vector<unsigned> sizes;
  std::vector<std::string> labels;
  bool is_unsigned = false;
  bool zerofill = false;
  bool compressed = false;
  Encoding encoding;
  bool binary_collation = false;
  std::optional<bool> nullable;
  std::optional<Literal> default_value;
  bool has_on_update = false;
  bool auto_increment = false;
  bool generated = false;
  bool bounds_period = false;  // ROW START or ROW END.
  bool ends_period = false;
};

struct ColumnChange {
  enum class Action : std::uint8_t { add, change, rename, drop, set_default };

  Action action = Action::add;
  std::string name;  // Of the column that exists.
  ColumnSpec spec;   // For a rename, only the new name.
  bool conditional = false;
  std::optional<std::string> after;  // Empty text for FIRST.
};

struct IndexChange {
  enum class Action : std::uint8_t { add, drop, drop_constraint, rename };

  Action action = Action::add;
  std::string name;  // Of the index that exists.
  IndexDefinition index;
  bool conditional = false;
};

struct Changes {
  std::vector<ColumnChange> columns;
  std::vector<IndexChange> indexes;
  std::string engine;
  Encoding encoding;
  std::optional<Encoding> conversion;  // CONVERT TO CHARACTER SET.
  std::optional<bool> versioned;
  bool constrains_rows = false;  // It has a CHECK, a foreign key or partitions, any of which may refuse a row.
  std::optional<TableName> new_name;

  // The other table of EXCHANGE PARTITION, CONVERT PARTITION and CONVERT TABLE.
  enum class Role : std::uint8_t { none, exchanged, split_off, absorbed };
  Role partner_role = Role::none;
  TableName partner;

  std::string moves_rows;      // The clause that adds or removes rows, if one does.
  std::string not_understood;  // As for CannotFollow.

  // The columns or the key may be others afterwards, even if the indexes that it drops were never there.
  [[nodiscard]] bool may_reshape() const;
};

}  // namespace tailrace::mysql::ddl
