#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "core/change_source.h"
#include "core/position.h"

namespace tailrace {

// A reader's account of its captured tables. Every change to a table's state goes through here, together with the
// event that tells the sink of it, so a position and the events before it always agree.
class TableLedger {
 public:
  // Where events go, and what caused them.
  struct Cause {
    Batch& batch;
    Origin origin;
    std::string_view sql;  // The statement, if there is one.

    // For what the reader does by itself.
    [[nodiscard]] static Cause own(Batch& batch) { return {.batch = batch, .origin = Origin::unique()}; }
  };

  // Shapes that are `ruled` have already lost the columns that the rules removed, under someone else's watch. Those
  // that are `stored` have also got their masks so.
  enum class Shapes : std::uint8_t { whole, ruled, stored };

  TableLedger(const Capture& capture, TableStates states, Shapes shapes = Shapes::whole)
      : capture_(capture), states_(std::move(states)), shapes_(shapes) {}

  // Has tables that leave with hidden columns noted there, and those that then come under their names held against it.
  void keep_rosters_in(Notes& notes) { rosters_ = &notes; }

  [[nodiscard]] const TableStates& states() const { return states_; }
  [[nodiscard]] TableStates::Entry find(const TableName& name) const { return states_.find(name); }

  // How events show the table; without columns while its shape is not known.
  [[nodiscard]] const ProjectionPtr& shown(const TableState& state);

  // The sink is to get this table's changes. It is not while they could not be replayed on what it holds.
  [[nodiscard]] static bool flows(const TableState& state);

  // The tables have these shapes from here on. Sends `ddl` for each that the sink does not know so.
  void describe(const std::vector<TablePtr>& shapes, const Cause& cause);

  // The same for a table that has been altered. `descents` has one for each column of `shape`.
  void alter(const TablePtr& shape, std::span<const Descent> descents, const Cause& cause);

  // The captured table `from` now has the name and the shape of `shape`, and keeps its rows. `descents` is as above, or
  // empty if the columns are the same.
  void rename(const TableName& from, const TablePtr& shape, const Cause& cause, std::span<const Descent> descents = {});

  // The table's shape is no longer known, so its changes stop until describe() gives one.
  void forget_shape(const TableName& name);

  // A table has come into being, with rows that no change has told of.
  void appear(const TableName& name);
  // A new, empty table, whose shape describe() will give.
  void create(const TableName& name, const Cause& cause);
  // The table is gone, or no longer captured.
  void remove(const TableName& name, const Cause& cause);
  void truncate(const TableName& name, const Cause& cause);

  // Rows changed without events. Follows `on_unlogged_change`.
  void unlogged_change(const TableName& name, const std::string& reason, const Cause& cause);

  // Something happened to the table that the reader cannot follow. That is harmless if the table is yet to be read,
  // and throws ErrorKind::data_loss otherwise.
  void lose_track(const TableName& name, const std::string& what);

  // Sends `t` for every table that is to be read again.
  void clear_for_reading(const Cause& cause);
  // A snapshot has sent `rows` more rows, up to `resume_key`.
  void advance(const TableName& name, std::string resume_key, std::uint64_t rows, std::uint64_t rows_expected);
  [[nodiscard]] Progress progress(const TableName& name, bool is_last) const;
  void complete(const TableName& name, const Cause& cause);
  // What the sink holds of the table is of no use.
  void invalidate(const TableName& name);

 private:
  void reshape(TableState state, const TablePtr& shape, std::span<const Descent> descents, const Cause& cause,
               const TableName* renamed_from);
  // Gives the state the shape, and its masks. Returns why the sink's rows no longer go with those, if they do not.
  [[nodiscard]] std::string take_shape(TableState& state, const TablePtr& shape, std::span<const Descent> descents);
  [[nodiscard]] std::vector<FormerName> former_names_after(const TableState& state, const Table& shape,
                                                           std::span<const Descent> descents) const;
  void note_departure(const TableState& state);
  void check_arrival(const TableState& state);
  [[nodiscard]] TableState copy_of(const TableName& name) const;
  [[noreturn]] void stop(const TableName& name, const std::string& what) const;

  const Capture& capture_;
  TableStates states_;
  Shapes shapes_;
  Notes* rosters_ = nullptr;
  std::map<TableName, int> restarts_;  // Of snapshots that have not ended.
  std::map<TableName, std::pair<TablePtr, ProjectionPtr>> projections_;
};

}  // namespace tailrace
