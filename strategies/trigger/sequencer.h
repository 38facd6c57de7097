#pragma once

#include <map>
#include <memory>
#include <string>

#include "strategies/polling/poller.h"

namespace tailrace::trigger {

// The poller of a shadow table. It numbers a change when it is first visible, not when it is written.
//
// Invariant: the shadow table holds exactly the changes that the outbox has not been given, but for one piece whose
// receipt the outbox has. A round moves all that one snapshot sees, in the order of their ids, so:
//  - A late commit is still there at a later round, and a rollback leaves nothing to wait for.
//  - Two changes to one row keep their order, since the second waits for the first one's lock.
//  - A round ends between transactions, with the outbox at exactly the state that its snapshot shows.
[[nodiscard]] std::unique_ptr<polling::Poller> make_sequencer(const polling::Poller::Context& context);

// The receipt of the last piece, from an outbox's notes.
[[nodiscard]] std::string last_receipt(const std::map<std::string, std::string>& notes);

}  // namespace tailrace::trigger
