#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tailrace {

// Where a polling strategy keeps what it has taken from the source until every sink has it, together with all that it
// must remember in order to go on. One belongs to one pipeline, and lives in the position store. Thread-safe.
class Outbox {
 public:
  // A place between two entries.
  struct Point {
    std::uint64_t items = 0;  // How many came before it, purged ones included.
    std::uint64_t bytes = 0;
  };

  struct Entry {
    Point start;
    std::int64_t made_ms = 0;
    std::string body;
  };

  // What an index of keys knows of a row.
  struct Known {
    std::uint64_t hash = 0;
    std::int64_t stamp = 0;
  };

  // An index is emptied, or loses the keys with a stamp below `below`, before it gets the step's `keys`.
  struct IndexEdit {
    bool clear = false;
    std::optional<std::int64_t> below;
    std::map<std::string, std::optional<Known>> keys;  // Empty erases.
  };

  // What happens together or not at all.
  struct Step {
    std::optional<Entry> entry;
    std::map<std::string, std::optional<std::string>> notes;  // By name. Empty erases.
    std::map<std::uint64_t, IndexEdit> indexes;               // By a number below 2^63.
  };

  virtual ~Outbox() = default;

  // Survives power loss once it returns.
  virtual void commit(const Step& step) = 0;

  [[nodiscard]] virtual std::map<std::string, std::string> notes() = 0;

  // The entries that start from item `from` and before item `to`: as many as come to about `bytes`, or one.
  [[nodiscard]] virtual std::vector<Entry> read(std::uint64_t from, std::uint64_t to, std::uint64_t bytes) = 0;
  // The first entry that starts at or after item `from`, without its body.
  [[nodiscard]] virtual std::optional<Entry> first(std::uint64_t from) = 0;
  // Removes the entries that start before item `to`.
  virtual void purge(std::uint64_t to) = 0;

  // The hash for each key, or 0 for one that the index lacks.
  [[nodiscard]] virtual std::vector<std::uint64_t> look_up(std::uint64_t index, std::span<const std::string> keys) = 0;
  // Up to `limit` keys, in the index's own order: those that follow the key `after`, or the first if it is empty.
  [[nodiscard]] virtual std::vector<std::string> walk(std::uint64_t index, const std::string& after,
                                                      std::size_t limit) = 0;

  // Forgets everything.
  virtual void destroy() = 0;
};

}  // namespace tailrace
