#pragma once

#include <optional>
#include <vector>

#include "strategies/log/postgres/server.h"

namespace tailrace::postgres {

// Everything that is wrong with the server, the account, the tables and the installation.
[[nodiscard]] std::vector<Finding> check_source(WalServer& server, const Endpoint& endpoint, Occasion occasion,
                                                std::optional<std::uint64_t> max_backlog,
                                                const std::stop_token& cancel);

// What waits behind the mark, with warnings about the slot and about tables that are not captured.
[[nodiscard]] Lag measure_lag(WalServer& server, const Mark& mark, std::optional<std::uint64_t> max_backlog);

}  // namespace tailrace::postgres
