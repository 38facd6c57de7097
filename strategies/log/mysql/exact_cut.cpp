#include "strategies/log/mysql/exact_cut.h"

#include <fmt/core.h>

#include <tuple>
#include <utility>

namespace tailrace::mysql {
namespace {

using std::chrono::seconds;

// Waiting for a read lock delays nobody, but steady writers starve it. Waiting for a write lock holds up the table.
constexpr seconds read_lock_after{2};
constexpr seconds write_lock_after{6};
constexpr seconds give_up_after{60};

}  // namespace

ExactCut::ExactCut(BinlogServer& server, TablePtr table, std::string select)
    : server_(server), table_(std::move(table)), select_(std::move(select)) {}

std::optional<ExactCut::Cut> ExactCut::try_cut() {
  if (!session_ || std::exchange(streaming_, false)) session_ = server_.connect();
  const Clock::duration trying = Clock::now() - started_;
  if (may_lock_ && trying > read_lock_after) {
    return cut_under_lock(trying > write_lock_after && may_lock_for_writing_ && table_->transactional);
  }
  if (trying > give_up_after) {
    throw Error(
        ErrorKind::unfit,
        fmt::format("{} has no key and is never at rest, so it cannot be copied without a lock", table_->name.text()),
        {fmt::format("GRANT LOCK TABLES ON {}.* to the account, or give the table a primary key",
                     quote_name(table_->name.db))});
  }
  if (table_->transactional) {
    start_snapshot();
    hold_definition();
    if (session_->is_mariadb()) return Cut{.at = mariadb_snapshot_offset(*session_), .certain = true};
  } else {
    std::ignore = rows();  // Without transactions, the SELECT's own lock is the snapshot.
  }
  return Cut{.at = LogOffset::of(server_.end())};
}

std::optional<ExactCut::Cut> ExactCut::cut_under_lock(bool keep_readers_out) {
  constexpr unsigned timed_out = 1205;
  constexpr unsigned deadlock = 1213;
  constexpr unsigned read_only = 1290;
  session_->query("ROLLBACK");
  const std::unique_ptr<Session> other = table_->transactional ? server_.connect() : nullptr;
  Session& locker = other ? *other : *session_;
  try {
    locker.query("SET lock_wait_timeout = 1");
    locker.query(fmt::format("LOCK TABLES {} {}", quote_name(table_->name), keep_readers_out ? "WRITE" : "READ"));
  } catch (const ServerError& error) {
    if (error.code() == read_only) {
      may_lock_for_writing_ = false;
    } else if (error.is_denial()) {
      may_lock_ = false;
    } else if (error.code() != timed_out && error.code() != deadlock) {
      throw;
    }
    return std::nullopt;
  }
  const LogOffset locked_at = LogOffset::of(server_.end());
  Cut cut{.at = locked_at, .certain = true, .locked_at = locked_at};
  if (other) {
    start_snapshot();
    cut.at = LogOffset::of(server_.end());
    other->query("UNLOCK TABLES");
    hold_definition();
  } else {
    std::ignore = rows();
  }
  return cut;
}

void ExactCut::start_snapshot() { session_->query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); }

// DDL waits for a transaction that has read the table.
void ExactCut::hold_definition() { session_->query(fmt::format("SELECT 1 FROM {} LIMIT 0", quote_name(table_->name))); }

Session& ExactCut::rows() {
  if (!std::exchange(streaming_, true)) session_->stream(select_);
  return *session_;
}

}  // namespace tailrace::mysql
