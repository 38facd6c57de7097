#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// The replay rule, as the oracle of the tests. JSON is kept as compact text, which is easy to compare and to print.
namespace tailrace::test {

struct Event {
  std::string id;
  std::uint64_t seq = 0;
  std::string op;
  std::string table;
  std::int64_t ts_ms = 0;
  std::string tx;
  std::string key;  // "null" if there is none, and so the images.
  std::string before;
  std::string after;
  std::string line;
};

using Events = std::vector<Event>;
using Tables = std::map<std::string, std::multiset<std::string>>;

// Throws for a line that is not whole.
[[nodiscard]] Events parse_events(std::string_view lines);

// "ddl r r snapshot_end"
[[nodiscard]] std::string ops_of(const Events& events);
// The `after` of each event with this op.
[[nodiscard]] std::vector<std::string> afters_of(const Events& events, std::string_view op);

// The part of a JSON text at a pointer such as "/source/db".
[[nodiscard]] std::string json_at(const std::string& json, const std::string& pointer);

// The rows after these events, leaving out empty tables. Throws if an id repeats, `seq` does not rise, a row comes
// before its table's `ddl`, or a `before` is not the row as last sent.
[[nodiscard]] Tables replay(const Events& events);

// In the one spelling in which rows are compared.
[[nodiscard]] std::string compact_json(std::string_view json);

// Empty if they are equal.
[[nodiscard]] std::string difference(const Tables& got, const Tables& wanted);

}  // namespace tailrace::test
