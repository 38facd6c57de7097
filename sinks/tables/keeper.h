#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "core/units.h"
#include "sinks/tables/catalog.h"
#include "sinks/tables/journal.h"
#include "sinks/tables/reshaping.h"
#include "sinks/tables/settings.h"
#include "tailrace/error.h"

namespace tailrace::tables {

// Keeps the target's tables in step with the events that are about whole tables. Used by one thread.
//
// What it does for an event from the journal follows from the catalog and the event alone, outside its steps, so that a
// later run counts the same steps.
class Keeper {
 public:
  // When an event about a table may be applied.
  enum class Timing : std::uint8_t {
    in_transaction,  // Among the rows.
    when_idle,       // While nothing is uncommitted, since it only makes a table, or else from the journal.
    from_journal,
  };

  Keeper(const Settings& settings, TableTarget& target, Catalog& catalog, Journal& journal);

  [[nodiscard]] const TableName& target_of(const TableName& source);
  // Its target is checked now and then. Null if the table's rows are not wanted until it is read again.
  // It lasts until the next apply().
  [[nodiscard]] const Binding* binding_of(const TableName& source);

  // Its `r` events are rows that it has from the target, as they were a while ago.
  [[nodiscard]] bool has_echo_snapshot(const TableName& source) const;

  [[nodiscard]] Timing timing_of(const Event& event);
  void apply(const Event& event, bool is_from_journal);

  // These tables are to be read again, so what cannot be done with their rows may be done without them.
  void expect_rereads(const Position& position);
  void expect_reread(const TableName& source) { rereads_.insert(source); }
  // Of those, forgets the ones whose target has gone or is now another, so that they start anew.
  void forget_lost_tables();

 private:
  struct Route {
    TableName target;
    bool is_merged = false;
  };
  struct Bound {
    Binding binding;
    Deadline verify_by;
  };

  [[nodiscard]] const Route& route_of(const TableName& source);
  [[nodiscard]] bool is_routed_as_before(const Member& member);
  [[nodiscard]] Reshaping reshaping(const Copy& copy, const Member* member, const Table& shape,
                                    const Descent* descents) const;
  void step(const TableName& subject, const std::function<void()>& make);
  void verify(const Table& layout, const TableName& source);
  // With a `target`, also for the other tables that are merged into it.
  [[nodiscard]] std::string reread_remedy(const TableName& source, const TableName& target = {}) const;

  void describe(const Record& record);
  void join(const Table& shape, bool looks_for_rows);
  void make(const Table& layout);
  void make_or_adopt(const Copy& copy, const TableName& source);
  void vacate(const TableName& source, const Route& route);
  void reshape(const Copy& copy, const Member* member, const Table& shape, const Descent* descents);
  void alter(const Alteration& alteration, const TableName& target, const TableName& source);
  void finish(const Alteration& alteration, const TableName& source);
  void rename(const TableName& from, const TableName& to);
  void remove(const Member& member, bool keeps_rows, std::int64_t ts_ms);
  void stop_loading(const Member& member);
  void truncate(const Member& member);
  void start_loading(const Member& member);
  void make_aside(Member member);
  void finish_loading(const Member& member);

  const Settings& settings_;
  const Router router_;
  TableTarget& target_;
  Catalog& catalog_;
  Journal& journal_;
  std::map<TableName, Route> routes_;
  std::map<TableName, Bound> bound_;
  std::set<TableName> rereads_;
  bool is_echo_ = false;  // Of the event at hand.
  bool is_from_journal_ = false;
};

// For two tables that have one target without being merged.
[[nodiscard]] Error collision(const TableName& one, const TableName& other, const std::string& target);

}  // namespace tailrace::tables
