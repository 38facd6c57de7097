#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/notes.h"
#include "core/table.h"

namespace tailrace {

// A point between two transactions in a source's history. Each strategy fills the fields that it needs.
struct Mark {
  std::string server;                // Whose file and offset these are.
  std::string file;                  // A binlog file.
  std::int64_t file_created = 0;     // Tells the file from a later one of the same name. 0 if not known. On PostgreSQL,
                                     // the mark's time in milliseconds.
  std::uint64_t offset = 0;          // In the file; or an LSN, a cdc_id or a watermark's number in the outbox.
  std::optional<std::string> gtids;  // Everything so far. Where present, it decides where reading resumes.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool same_point(const Mark& other) const;

  friend bool operator==(const Mark&, const Mark&) = default;
};

// How much of a table a sink holds.
enum class Phase : std::uint8_t {
  complete,   // All of it, or the sink wants no snapshot.
  requested,  // Rows that are to be read again. Changes flow until the `t`.
  invalid,    // Nothing that can be trusted. No change is sent before the `t`.
  unread,     // No snapshot row yet.
  reading,    // The rows up to `resume_key`.
};

struct TableState {
  // For `announced`: a `ddl` has been sent, and is to be sent again. No fingerprint is even.
  static constexpr std::uint64_t announce_again = 2;

  TableName name;
  TablePtr shape;               // As it is at the position. Null while that is not known.
  std::uint64_t announced = 0;  // The fingerprint in the last `ddl` event, or 0.
  Phase phase = Phase::complete;
  std::string resume_key;  // In the scanner's own notation.
  std::uint64_t rows_read = 0;
  std::uint64_t rows_expected = 0;
  std::string drift;                  // Why the sink's copy may differ from the table, if it may.
  std::vector<std::string> withheld;  // The columns that the rules removed from the last shape that was known.
  std::vector<FormerName> former_names;
  std::vector<MaskedColumn> masks;  // As of the last `ddl`.

  // The same table in `next`, without its snapshot's progress or its drift.
  [[nodiscard]] TableState in_phase(Phase next) const {
    return {.name = name,
            .shape = shape,
            .announced = announced,
            .phase = next,
            .withheld = withheld,
            .former_names = former_names,
            .masks = masks};
  }
};

// The captured tables, by name. Copies share what they have in common, so every batch can carry one.
class TableStates {
 public:
  using Entry = std::shared_ptr<const TableState>;

  TableStates() = default;
  explicit TableStates(std::vector<TableState> states);

  [[nodiscard]] const std::vector<Entry>& entries() const;
  [[nodiscard]] Entry find(const TableName& name) const;
  [[nodiscard]] bool snapshot_pending() const { return pending_ > 0; }

  void put(TableState state);
  void erase(const TableName& name);

  // True without looking at the tables. False says nothing.
  [[nodiscard]] bool is_copy_of(const TableStates& other) const { return entries_ == other.entries_; }
  friend bool operator==(const TableStates& a, const TableStates& b);

 private:
  // Returns where `name` was or would be, in entries that no other copy shares.
  std::vector<Entry>::iterator remove(const TableName& name);

  std::shared_ptr<std::vector<Entry>> entries_;
  std::size_t pending_ = 0;
};

// The part of the transaction after the mark that has been delivered. It is never stored: it lets a reader that
// has lost its connection go on without repeating rows.
struct Partial {
  std::string tx;
  std::uint64_t steps = 0;  // In the source's own units.

  friend bool operator==(const Partial&, const Partial&) = default;
};

// Where a sink stands: everything that a source needs in order to go on from there.
struct Position {
  std::string strategy;
  std::optional<Mark> mark;  // Empty after a reset, until the next run.
  TableStates tables;
  Notes notes;  // What else the source needs in order to go on.
  // What the source has learned on its way here. With less of it a reader reports more unlogged changes, and is never
  // wrong, so sinks whose histories differ may share one.
  Notes history;
  std::optional<Partial> partial;

  [[nodiscard]] bool at_boundary() const { return !partial; }

  // A source opened at either would deliver the same.
  [[nodiscard]] bool same_point(const Position& other) const;
};

}  // namespace tailrace
