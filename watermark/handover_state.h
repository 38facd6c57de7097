#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "core/change_source.h"
#include "core/position_store.h"
#include "core/relay.h"

// What a handover keeps in the position store.
//
// Invariant: whatever it makes, in the store or in the source, is first put on the pipeline's list. A relay counts only
// once a sink's position names it, which is the same save that moves the sink to the new strategy. So a handover that
// is killed leaves each sink wholly on one side, and leaves nothing that cannot be found and removed.
namespace tailrace {

// A pipeline's outbox of that `kind`: a polling strategy's name, or "handover" for the list.
[[nodiscard]] std::unique_ptr<Outbox> outbox_of(PositionStore& store, std::string_view kind,
                                                const std::string& pipeline);

// The strategies whose objects a handover has found or made in the source, and has not yet settled.
[[nodiscard]] std::set<std::string> unsettled_strategies(PositionStore& store, const std::string& pipeline);
void set_unsettled(PositionStore& store, const std::string& pipeline, const std::string& strategy, bool is_unsettled);

// Writes one relay. Used by one thread.
class RelayWriter {
 public:
  // It takes only the tables that match `filter`, a sink's, unless that is empty.
  RelayWriter(PositionStore& store, std::string pipeline, std::string strategy, const std::vector<std::string>& filter);

  // `at_boundary` if no transaction goes on after them. After a failure, let go of it.
  void add(std::span<const Record> records, bool at_boundary);

  // Has a sink at `position` get the events, after those of any relay that it has already.
  void attach_to(Position& position) const;

 private:
  PositionStore& store_;
  std::string pipeline_;
  std::string strategy_;
  TableFilter filter_;
  std::string name_;
  std::unique_ptr<Outbox> outbox_;  // Made with the first event.
  Outbox::Point end_;
};

// Takes the relays out of a position, and returns them as its notes had them.
Notes detach_relays(Position& position);
// How many of their events a sink at `position` has yet to get.
[[nodiscard]] std::uint64_t relayed_events(const Position& position);

// The first of them, or null. `store` and `capture` outlive it.
[[nodiscard]] std::unique_ptr<Relay> open_relay(PositionStore& store, const Capture& capture, const Position& position);

// Removes the pipeline's relays that no position names. The caller holds its lease.
void sweep_relays(PositionStore& store, const std::string& pipeline);

}  // namespace tailrace
