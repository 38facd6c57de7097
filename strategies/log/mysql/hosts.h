#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "strategies/log/mysql/server.h"

namespace tailrace::mysql {

// Connects to the best of the endpoint's hosts, and keeps to it. That is one which can go on from `mark`; among those
// a writable one; then one that has the others' transactions; then the mark's own server; then the first.
[[nodiscard]] std::unique_ptr<BinlogServer> connect_to_best(const Endpoint& endpoint, const std::optional<Mark>& mark,
                                                            const std::stop_token& cancel);

// For a reader at `mark` that gets no transactions, as it would not from a server that a failover has left behind.
// Throws ErrorKind::transient if the endpoint now leads to another server, and that one has more.
// Throws ErrorKind::unfit if the reader's own has stopped logging all its changes.
void require_still_best(const Endpoint& endpoint, const Mark& mark, const std::stop_token& cancel);

// Throws ErrorKind::unfit for a replica that does not log what it applies.
void require_whole_log(BinlogServer& server);

}  // namespace tailrace::mysql
