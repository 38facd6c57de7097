#pragma once

#include <functional>
#include <string>

#include "tests/support/trial.h"

// A run within the test's process, which can be stopped at an exact event.
namespace tailrace::test {

inline constexpr const char* cache_sink = "[[pipeline.sink]]\nname = 'cache'\ntype = 'callback'\n";

// Runs a pipeline whose sink is `cache_sink`, adding its events to `lines`, until `is_enough` or it has caught up.
void run_callback(const Trial& trial, std::string& lines, const std::function<bool()>& is_enough = nullptr);

}  // namespace tailrace::test
