#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "tailrace/report.h"

// Passwords and row values never go into a message.
namespace tailrace::log {

void write(Severity severity, std::string_view message);

// What the default handler writes for a message, with its time and a newline.
[[nodiscard]] std::string line(Severity severity, std::string_view message);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Severity::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Severity::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tailrace::log
