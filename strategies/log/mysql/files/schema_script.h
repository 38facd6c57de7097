#pragma once

#include <filesystem>

#include "strategies/log/mysql/dialect.h"
#include "strategies/log/mysql/schema_history.h"

namespace tailrace::mysql {

// Gives `history` the tables that a script leaves, such as the output of mysqldump --no-data. Those for which it names
// no database stand for a table of that name in any. Throws ErrorKind::unfit if it cannot be read or defines none.
void load_schema_script(const std::filesystem::path& path, Dialect& dialect, SchemaHistory& history);

}  // namespace tailrace::mysql
