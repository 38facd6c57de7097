#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/change_source.h"
#include "sql/postgres/endpoint.h"

namespace tailrace::postgres {

struct WalOptions {
  std::optional<std::uint64_t> max_backlog;  // In bytes of log.
  bool forgets_positions = false;            // So a slot that a run has made is of no use after it.
};

// The log strategy for PostgreSQL.
[[nodiscard]] std::unique_ptr<Strategy> make_wal_strategy(Capture capture, Endpoint endpoint,
                                                          const WalOptions& options);

// Why it cannot capture a table, for each of the pipeline's that it cannot.
[[nodiscard]] std::map<TableName, Finding> wal_obstacles(const Capture& capture, const Endpoint& endpoint);

}  // namespace tailrace::postgres
