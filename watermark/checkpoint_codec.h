#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/position_store.h"

// The stored form of checkpoints, which docs/state.md describes. Decoding throws std::exception on malformed text.
namespace tailrace::codec {

// Without the tables and notes, which are stored one to a row so that a save writes only those that changed.
[[nodiscard]] std::string encode(const Checkpoint& checkpoint);

struct Head {
  Checkpoint checkpoint;
  std::size_t tables = 0;  // How many rows of tables belong to it.
  std::size_t notes = 0;   // And how many of notes, those of the history included.
};

[[nodiscard]] Head decode_head(std::string_view text);

[[nodiscard]] std::string encode(const TableState& state);
[[nodiscard]] TableState decode_table(std::string_view text);

[[nodiscard]] std::string encode(const Table& shape);
[[nodiscard]] TablePtr decode_shape(std::string_view text);

[[nodiscard]] std::string encode(const TableName& name);
[[nodiscard]] TableName decode_name(std::string_view text);

}  // namespace tailrace::codec
