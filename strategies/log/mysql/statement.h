#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"
#include "strategies/log/mysql/lexer.h"

namespace tailrace::mysql {

// What a logged statement does to which tables. In an ALTER TABLE, whatever is not known to be harmless counts
// as a change.
struct Statement {
  enum class Kind : std::uint8_t {
    other,  // Touches no table's shape or rows.
    create,
    create_if_missing,
    alter,       // May change the shape, or the rows that the table has.
    refill,      // May also give each of the tables rows from elsewhere, as a RENAME does.
    drop_index,  // Harmless, unless one of `names` is the index that the key comes from.
    drop,
    drop_database,  // `names` has it.
    truncate,
    write,  // Changes rows, with no row events. `tables` may have too many, and is empty if they cannot be told.
    savepoint,
    rollback_to,
    xa_commit,
  };

  Kind kind = Kind::other;
  std::vector<TableName> tables;
  std::vector<std::string> names;
  std::string verb;  // Its first words, for messages. The statement itself may hold values.

  // `database` is the session's current one.
  [[nodiscard]] static Statement parse(std::string_view sql, std::string_view database, Syntax syntax);
};

}  // namespace tailrace::mysql
