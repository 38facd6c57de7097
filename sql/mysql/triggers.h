#pragma once

#include <string>

#include "sql/shadow.h"

namespace tailrace::mysql {

// The statement that makes one trigger of a plan. `letter` is i, u or d, and `changes` the shadow table's quoted name.
[[nodiscard]] std::string create_trigger(const sql::TriggerPlan& plan, const std::string& prefix, char letter,
                                         const std::string& changes);

}  // namespace tailrace::mysql
