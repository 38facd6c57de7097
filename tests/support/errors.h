#pragma once

#include <string>

#include "tailrace/error.h"

namespace tailrace::test {

// "exit CODE: cause" and the remedies, or "no error".
template <typename Operation>
[[nodiscard]] std::string error_of(const Operation& operation) {
  try {
    static_cast<void>(operation());
  } catch (const Error& error) {
    return "exit " + std::to_string(static_cast<int>(error.kind())) + ": " + error.describe();
  }
  return "no error";
}

}  // namespace tailrace::test
