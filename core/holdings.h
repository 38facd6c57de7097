#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/position_store.h"
#include "core/table.h"
#include "tailrace/value.h"

namespace tailrace {

// The rows of one table, as a source or a destination has them. Used by one thread at a time, in bounded memory.
//
// A row has one value for each column of the table as its events show it. A destination may spell them its own way:
//  - a number or a boolean as any type of number, or as text; a decimal with more or fewer zeros at its end;
//  - a time with more or fewer zeros at its end, with a space for the `T`, and with or without the `Z`;
//  - a vector as its bytes, or as its numbers in brackets or braces.
// Text is text and bytes are bytes, unless keeping() says otherwise.
class RowSet {
 public:
  // What a destination's column does to the values that it is given.
  enum class Keeping : std::uint8_t {
    as_given,
    as_text,      // Whatever their type: a number is its digits, and text and bytes cannot be told apart.
    as_spelled,   // As events spell them: bytes are their base64 text, and an infinite number is a word.
    as_unquoted,  // The same, but a number cannot be told from its digits.
    as_parsed,    // It parses JSON text, and gives back its own.
    as_reparsed,  // The same, but as the source has done, so nearly every text stays as it is.
  };

  virtual ~RowSet() = default;

  // Some megabytes of the rows that follow the last page, best in the key's order. Empty after the last.
  // Pages need not show the same moment.
  [[nodiscard]] virtual std::vector<const Value*> read_page(Arena& arena) = 0;

  // As they are now: every row with the key of one of these, which have only their keys, spelled as in events. It may
  // give others too, but none twice. Only for a table with a key, and not between pages.
  [[nodiscard]] virtual std::vector<const Value*> read_like(std::span<const Value* const> keys, Arena& arena) = 0;

  [[nodiscard]] virtual Keeping keeping(std::size_t /*column*/) const { return Keeping::as_given; }
  // What a column that parses JSON would give back for this text. Not between pages.
  [[nodiscard]] virtual std::string parsed(std::string_view text) { return std::string(text); }
};

// What a sink's destination holds. It changes nothing there, and needs no lease, so it works beside the running sink.
// Used by one thread at a time.
class Holdings {
 public:
  virtual ~Holdings() = default;

  // Row sets that are made from here on show every event up to the sink's `checkpoint`, and perhaps later ones. Earlier
  // row sets are gone by now. Throws ErrorKind::transient if the destination is in no state to be read just now.
  virtual void catch_up(const Checkpoint& checkpoint) = 0;

  // Of a source's table, with its columns found by name. Null if the destination has no such table.
  // Throws ErrorKind::sink if it lacks one of the columns. The row set must not outlive this.
  [[nodiscard]] virtual std::unique_ptr<RowSet> rows_of(const Table& shown) = 0;
};

}  // namespace tailrace
