#pragma once

#include <string>

#include "tests/support/portable.h"
#include "tests/support/trial.h"

// What the tests of the binary log share.
namespace tailrace::test {

// The `id` of each inserted row: "1 2 3".
[[nodiscard]] std::string inserted_ids(const Events& events);

// Leaves an XA transaction prepared, for any session to end. `server` is the trial's unless it is given.
void prepare_xa(const Trial& trial, const std::string& xid, const std::string& statements,
                const Host* server = nullptr);

}  // namespace tailrace::test
