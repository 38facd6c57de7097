#pragma once

#include <functional>
#include <stop_token>
#include <thread>

#include "core/units.h"

namespace tailrace {

// Starts a thread with asynchronous signals blocked. The embedding program keeps its handlers, and a closed pipe
// or a file size limit reaches us as an error code. `name` shows in profilers, and has at most 15 characters.
[[nodiscard]] std::jthread start_thread(const char* name, std::function<void()> body);

// False if `stop` cut the wait short.
bool sleep_for(Duration duration, const std::stop_token& stop);

}  // namespace tailrace
