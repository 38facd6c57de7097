#pragma once

#include <map>
#include <span>
#include <string>

#include "strategies/log/mysql/ddl/context.h"

namespace tailrace::mysql::ddl {

// Makes `table`'s indexes, which are still those of `before`, what the server makes of them, under the names that it
// gives and in its order. `new_names` has the columns that are kept, by their old names in lower case.
// Throws CannotFollow.
void change_indexes(Definition& table, const Definition& before, const std::map<std::string, std::string>& new_names,
                    std::span<const IndexChange> changes, const Flavor& flavor);

}  // namespace tailrace::mysql::ddl
