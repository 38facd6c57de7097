#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/change_source.h"
#include "sql/postgres/endpoint.h"

namespace tailrace::postgres {

// The log strategy for PostgreSQL. `max_backlog` is in bytes of log.
[[nodiscard]] std::unique_ptr<Strategy> make_wal_strategy(Capture capture, Endpoint endpoint,
                                                          std::optional<std::uint64_t> max_backlog);

// Why it cannot capture a table, for each of the pipeline's that it cannot.
[[nodiscard]] std::map<TableName, Finding> wal_obstacles(const Capture& capture, const Endpoint& endpoint);

}  // namespace tailrace::postgres
