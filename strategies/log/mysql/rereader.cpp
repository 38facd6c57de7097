#include "strategies/log/mysql/rereader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/packing.h"
#include "sql/mysql/table_scan.h"
#include "strategies/log/echo.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t most_keys_in_a_query = 1000;

}  // namespace

void Rereader::step(Batch& batch) {
  wait_until_.reset();
  const TableStates before = ledger_.states();
  pending_.review();
  // Were the read below to fail, a position would have lost the keys, and not yet say that their table is to be read.
  if (!before.is_copy_of(ledger_.states())) return;
  if (attempt_ && attempt_->window.is_void(ledger_)) attempt_.reset();
  if (!attempt_ && !open()) return;
  if (!attempt_->window.was_read()) read(*attempt_);
  if (!attempt_->window.was_read() || reader_.cursor() < wait_for_) return;
  const std::unique_ptr<Attempt> attempt = std::move(attempt_);
  close(*attempt, batch);
}

bool Rereader::open() {
  // DDL in a backlog comes first, and so do the changes that close gaps at no cost.
  if (!std::exchange(has_backlog_end_, true)) wait_for_ = LogOffset::of(server_.end());
  if (pending_.empty() || reader_.cursor() < wait_for_) return false;
  PendingKeys::Choice choice = pending_.choose(most_keys_);
  const TableStates::Entry state = ledger_.find(choice.table);
  const ProjectionPtr shown = ledger_.shown(*state);
  attempt_ = std::make_unique<Attempt>(Attempt{
      .choice = std::move(choice), .shown = shown, .opened_at = reader_.cursor(), .window = {state, shown, reader_}});
  if (needs_whole_rows_) attempt_->window.keep_rows_that_lag();
  return true;
}

void Rereader::read(Attempt& attempt) {
  Window& window = attempt.window;
  if (!window.is_visible(server_, prepared_)) {
    wait_until_ = Clock::now() + Window::pause;
    return;
  }
  const TableScan scan(attempt.shown, server_.dialect().spelling().charsets);
  std::vector<const Value*> rows;
  try {
    if (!session_) session_ = server_.connect();
    session_->stream(scan.select_keys(attempt.choice.keys));
    for (auto row = session_->next_row(); !row.empty(); row = session_->next_row()) {
      attempt.has_all &= !window.is_full();
      if (attempt.has_all) rows.push_back(scan.decode(row, window.arena()));
    }
  } catch (const ServerError& error) {
    if (!error.is_about_a_changed_table()) throw;
    attempt.table_changed = true;  // The DDL should be in the stream by the time the window closes.
    session_.reset();
  }
  const std::size_t fitting = rows.size() * Window::usual_bytes / std::max<std::size_t>(window.arena().bytes(), 1);
  most_keys_ = std::clamp<std::size_t>(fitting, 1, most_keys_in_a_query);
  window.set_rows(std::move(rows));
  wait_for_ = LogOffset::of(server_.end());
}

void Rereader::close(Attempt& attempt, Batch& batch) {
  const TableName& name = attempt.choice.table;
  if (attempt.table_changed) {
    throw Error(ErrorKind::transient,
                fmt::format("{}: the table no longer has the columns that it is known to have", name.text()));
  }
  const Table& table = attempt.shown->table;
  std::map<std::uint64_t, std::vector<const Value*>> rows;  // By tag.
  std::set<std::string> settled;
  for (const Value* const row : attempt.window.close(batch)) {
    std::string key = packed_key(table, row);
    // The server may take keys for equal that differ in their bytes.
    const std::optional<PendingKeys::Entry> entry = pending_.find(name, key);
    if (entry && settled.insert(std::move(key)).second) rows[entry->tag].push_back(row);
  }
  bool has_lost_one = false;
  for (const std::string& key : attempt.choice.keys) {
    const std::optional<PendingKeys::Entry> entry = pending_.find(name, key);
    if (attempt.has_all && entry && entry->since <= attempt.opened_at) has_lost_one |= settled.insert(key).second;
  }
  if (has_lost_one) {
    ledger_.unlogged_change(name,
                            "a row that was logged in part is not under its key any more, and the log does not say why",
                            TableLedger::Cause::own(batch));
  }
  for (const auto& [tag, alike] : rows) add_reads(attempt.shown, alike, batch, tag);
  for (const std::string& key : settled) pending_.settle(table, key, attempt.opened_at);
}

}  // namespace tailrace::mysql
