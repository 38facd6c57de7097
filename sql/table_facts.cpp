#include "sql/table_facts.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tailrace::sql {

bool sets_to_clock(std::string_view body, std::string_view column) {
  constexpr std::array clocks = {"now(",         "'now'",         "current_timestamp", "localtimestamp",
                                 "_timestamp()", "utc_timestamp", "sysdate(",          "unixepoch()"};
  const auto bare = [](std::string_view text) {
    std::string lower = to_lower(text);
    std::erase_if(lower, [](char c) { return contains("`\"[]: \t\r\n", {&c, 1}); });
    return lower;
  };
  const std::string text = bare(body);
  for (const char* before : {"new.", "set", ","}) {
    const std::string target = before + bare(column) + "=";
    for (std::size_t at = text.find(target); at != std::string::npos; at = text.find(target, at + 1)) {
      const std::size_t start = at + target.size();
      const std::string_view value = std::string_view(text).substr(
          start, std::min({text.find(';', start), text.find("then", start), text.find("where", start)}) - start);
      // With COALESCE or the like, the application has the last word.
      if (contains(value, "new.")) continue;
      if (std::ranges::any_of(clocks, [&](const char* clock) { return contains(value, clock); })) return true;
    }
  }
  return false;
}

}  // namespace tailrace::sql
