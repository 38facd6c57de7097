#pragma once

#include "core/table.h"

namespace tailrace::mysql::ddl {

// Whatever rows a table has, events spell their values alike before and after a column is changed so. In doubt, false.
// With `is_checked`, the change would have failed on a value that does not fit.
[[nodiscard]] bool keeps_values(const Column& before, const Column& after, bool is_checked);

}  // namespace tailrace::mysql::ddl
