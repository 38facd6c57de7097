#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/change_source.h"
#include "strategies/log/mysql/server.h"
#include "tailrace/report.h"

namespace tailrace::mysql {

// Everything about the server, the account and the tables that keeps the log from giving every change.
[[nodiscard]] std::vector<Finding> check_source(BinlogServer& server, const Capture& capture, Occasion occasion);

// The part of that about a replica that does not log what it applies.
[[nodiscard]] std::optional<Finding> check_replica(BinlogServer& server);

// The part about foreign keys whose actions the server does not log.
[[nodiscard]] std::vector<Finding> check_cascades(BinlogServer& server, std::span<const TableName> tables);
// From MySQL 9.6 the server carries out foreign keys' actions itself, and logs them.
[[nodiscard]] bool logs_cascades(BinlogServer& server);

}  // namespace tailrace::mysql
