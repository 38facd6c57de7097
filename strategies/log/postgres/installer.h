#pragma once

#include <string>
#include <vector>

#include "strategies/log/postgres/catalog.h"

// A pipeline's publication and slot.
//
// The publication lists its tables one by one, because the server refuses UPDATE and DELETE on any published table
// that has no replica identity.
namespace tailrace::postgres {

// The statements that make an existing publication list exactly the tables of `look` that can be published.
// Each may be run on its own while the slot is being read.
[[nodiscard]] std::vector<std::string> publication_changes(WalServer& server, const Look& look);

// Runs one of those, and leaves no transaction open if it fails.
void run_change(Session& session, const std::string& statement);

// Both return their statements, and are idempotent.
std::vector<std::string> install_slot(WalServer& server, bool dry_run);
std::vector<std::string> uninstall_slot(WalServer& server, bool dry_run);

}  // namespace tailrace::postgres
