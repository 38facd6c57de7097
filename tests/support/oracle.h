#pragma once

#include <string>

#include "tests/harness/host.h"
#include "tests/support/replay.h"

namespace tailrace::test {

// The rows of a database, spelled by the database itself. It shares no code with the product's reading of values.
[[nodiscard]] Tables select_all(const harness::Host& host, const std::string& db);

}  // namespace tailrace::test
