#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/table.h"

namespace tailrace::sql {

// The order is part of the locks' names, which all versions must agree on.
inline constexpr std::array<std::string_view, 3> strategy_names = {"log", "trigger", "timestamp"};

// Someone who captures a table.
struct Rival {
  TableName table;
  std::string strategy;
  std::string holder;  // For people: "pipeline ..." or a connection.
};

// Advisory locks in the source, by which running processes tell each other what they capture. They need no privilege
// and hold up no one else. They end with the object, with its connection, or seconds after its process has vanished.
class Locks {
 public:
  virtual ~Locks() = default;

  // `tables` are captured by the strategy of that index. Any number of processes may say so of a table.
  // Call it every few seconds, with all of them.
  virtual void hold(std::size_t strategy, std::span<const TableName> tables) = 0;
  // Who holds any of `tables` for a strategy other than that.
  [[nodiscard]] virtual std::vector<Rival> rivals(std::size_t strategy, std::span<const TableName> tables) = 0;

  // A lock that one process at most can have. False if another does.
  [[nodiscard]] virtual bool hold_alone(const std::string& name) = 0;
};

}  // namespace tailrace::sql
