#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/batch.h"
#include "core/position.h"

namespace tailrace {

// A destination for events, used by one thread.
//
// Accepted is not durable: only commit() lets the position move.
class Sink {
 public:
  virtual ~Sink() = default;

  // open() undoes whatever came after the receipt that it is given.
  [[nodiscard]] virtual bool is_exactly_once() const { return false; }

  // `receipt` is what was stored with the position, and empty for a new sink.
  // Returns the receipt for the destination as it now stands, which is stored before the first write.
  [[nodiscard]] virtual std::string open(const std::string& receipt) = 0;

  // The records are numbered from `first_seq`. After ErrorKind::transient they come again, with new numbers.
  virtual void write(std::span<const Record> records, std::uint64_t first_seq) = 0;

  // Asked before a commit that could also wait until later. False puts it off.
  [[nodiscard]] virtual bool is_ready_to_commit() { return true; }

  // Makes everything written durable; it ends at `position`, between transactions.
  // Returns the receipt to store with that position.
  [[nodiscard]] virtual std::string commit(const Position& position) = 0;

  // The last receipt has been stored.
  virtual void committed() {}

  // Nothing more will be committed. Takes back what it can of the writes since the last commit().
  virtual void abandon() noexcept {}
};

}  // namespace tailrace
