#include "strategies/log/postgres/snapshotter.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/hash.h"
#include "core/packing.h"
#include "core/text.h"
#include "strategies/log/echo.h"

namespace tailrace::postgres {
namespace {

constexpr std::string_view cut_note = "cut ";
constexpr Duration pause_between_reads{10};
constexpr Duration pause_for_a_lock{1000};
constexpr std::size_t owed_bytes = 2U << 20U;
constexpr std::size_t owed_keys_per_query = 64;

// It holds the tag of a table that is being sent over because all of it was owed.
std::string resend_note(Oid table) { return fmt::format("resent {}", table); }

}  // namespace

Snapshotter::Snapshotter(WalServer& server, CatalogWatch& watch, TableLedger& ledger, SchemaTracker& schema,
                         Debts& debts, Notes& notes)
    : server_(server), watch_(watch), ledger_(ledger), schema_(schema), debts_(debts), notes_(notes) {
  for (const Notes::Entry& note : notes.starting_with(cut_note)) {
    const std::vector<std::string_view> parts = split(note->text, ' ');
    cuts_.emplace(parse_number<Oid>(std::string_view(note->name).substr(cut_note.size())).value_or(0),
                  Cut{Visibility(std::string(parts.front())), parse_lsn(parts.back()).value_or(0)});
  }
  for (const TableStates states = ledger.states(); const TableStates::Entry& state : states.entries()) {
    // A table that was being read in one piece has to start over.
    if (state->phase == Phase::reading && (!state->shape || state->shape->key.empty())) ledger.invalidate(state->name);
  }
}

bool Snapshotter::is_before_cut(Oid table, Xid xid) const {
  const auto found = cuts_.find(table);
  return found != cuts_.end() && found->second.visibility.sees(xid);
}

bool Snapshotter::has_work() const {
  return (ledger_.states().snapshot_pending() || !debts_.accounts().empty()) &&
         schema_.looks_applied() >= awaited_look_;
}

bool Snapshotter::is_due(Lsn at) const {
  if (piece_ || std::ranges::any_of(cuts_, [&](const auto& cut) { return at >= cut.second.end; })) return true;
  return window_ ? at >= window_->end : has_work() && Clock::now() >= not_before_;
}

Deadline Snapshotter::due_by() const { return !window_ && has_work() ? not_before_ : Deadline::max(); }

void Snapshotter::drop_cuts(Lsn at) {
  std::erase_if(cuts_, [&](const auto& cut) {
    if (at >= cut.second.end) notes_.erase(fmt::format("{}{}", cut_note, cut.first));
    return at >= cut.second.end;
  });
}

bool Snapshotter::step(Lsn at, Batch& batch) {
  if (piece_) {
    send_piece(*piece_, batch);
    return true;
  }
  drop_cuts(at);
  if (!is_due(at)) return false;
  if (window_) return close(*std::exchange(window_, nullptr), at, batch);
  if (review_debts() || !clear_tables(batch)) return false;
  // They take turns.
  const TableStates::Entry unread = next_to_snapshot();
  owed_rows_are_next_ = !owed_rows_are_next_;
  if (const TableStates::Entry owing = owed_rows_are_next_ || !unread ? next_owed() : nullptr) {
    read(owing, true);
  } else if (unread) {
    read(unread, false);
  } else {
    not_before_ = Clock::now() + (10 * pause_between_reads);
  }
  return false;
}

// A table is emptied only after a fresh look, so that what else is wrong with it does not have it read twice.
bool Snapshotter::clear_tables(Batch& batch) {
  const auto is_uncleared = [](const TableStates::Entry& state) {
    return state->shape && (state->phase == Phase::requested || state->phase == Phase::invalid);
  };
  if (std::exchange(is_clearing_, false)) {
    ledger_.clear_for_reading(TableLedger::Cause::own(batch));
  } else if (std::ranges::any_of(ledger_.states().entries(), is_uncleared)) {
    is_clearing_ = true;
    awaited_look_ = schema_.request_look();
  }
  return !is_clearing_;
}

// True if it has closed any, which has to be settled before a read can fail.
bool Snapshotter::review_debts() {
  std::vector<Oid> closed;
  for (const auto& [oid, account] : debts_.accounts()) {
    const SchemaTracker::Followed* const table = schema_.find(oid);
    const Phase phase = table != nullptr ? ledger_.find(table->shape->name)->phase : Phase::invalid;
    if (phase == Phase::complete && table->shape->key.empty()) {
      ledger_.invalidate(table->shape->name);
    } else if (phase == Phase::complete && account.everything) {
      ledger_.advance(table->shape->name, "", 0, 0);  // With a key, rows can be sent over those that the sink has.
      notes_.put(resend_note(oid), fmt::format("{:016x}", account.everything->tag));
    } else if (phase != Phase::invalid && phase != Phase::requested) {
      continue;
    }
    closed.push_back(oid);
  }
  for (const Oid oid : closed) debts_.close(oid);
  return !closed.empty();
}

bool Snapshotter::is_readable(const TableState& state) const {
  const SchemaTracker::Followed* const table = schema_.find(schema_.oid_of(state.name));
  return table != nullptr && !table->layout.membership.empty();
}

TableStates::Entry Snapshotter::next_to_snapshot() const {
  TableStates::Entry next;
  for (const TableStates::Entry& state : ledger_.states().entries()) {
    if (state->phase >= Phase::unread && (!next || state->phase > next->phase) && is_readable(*state)) next = state;
  }
  return next;
}

TableStates::Entry Snapshotter::next_owed() {
  const std::map<Oid, Debts::Account>& accounts = debts_.accounts();
  auto account = accounts.upper_bound(last_owed_);
  for (std::size_t left = accounts.size(); left > 0; --left, ++account) {
    if (account == accounts.end()) account = accounts.begin();
    TableStates::Entry state = ledger_.find(schema_.find(account->first)->shape->name);
    if (account->second.keys.empty() || state->shape->key.empty() || !is_readable(*state)) continue;
    last_owed_ = account->first;
    return state;
  }
  return nullptr;
}

std::optional<Visibility> Snapshotter::begin_read(Oid oid, const TableName& name) {
  // The lock comes before the snapshot, so that no DDL can come between the two.
  server_.session().query(
      fmt::format("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = '200ms'; LOCK {}{} IN "
                  "ACCESS SHARE MODE",
                  schema_.find(oid)->layout.is_partitioned ? "" : "ONLY ", quote_name(name)));
  Look look = look_at(server_, oid);
  if (!watch_.has_seen_the_stream(look.visibility)) return std::nullopt;
  if (schema_.is_as_told(oid, look)) return std::move(look.visibility);
  awaited_look_ = schema_.request_look();
  return std::nullopt;
}

void Snapshotter::read(const TableStates::Entry& state, bool owed_rows) {
  const Oid oid = schema_.oid_of(state->name);
  const ProjectionPtr shown = ledger_.shown(*state);
  Source& source = server_.source();
  not_before_ = Clock::now() + pause_between_reads;
  if (state->phase == Phase::unread) notes_.erase(resend_note(oid));
  std::unique_ptr<Window> window;
  try {
    if (std::optional<Visibility> visibility = begin_read(oid, state->name)) {
      if (!owed_rows && std::exchange(subject_, oid) != oid) {
        page_rows_ = sql::Scan::first_limit;
        rows_expected_ = source.estimate_rows(state->name);
      }
      std::unique_ptr<sql::Scan> scan = source.scan(shown->table);
      if (shown->table.key.empty()) {
        scan->select({});
        piece_ = {.table = oid, .name = state->name, .scan = std::move(scan), .cut = {std::move(*visibility)}};
        return;
      }
      window = std::make_unique<Window>(
          Window{.table = oid,
                 .state = state,
                 .chunk = {shown, std::move(*visibility), owed_rows && server_.capture().needs_whole_rows}});
      if (owed_rows) {
        read_owed(*window, *scan);
      } else {
        sql::Scan::Page page =
            scan->read_page({.limit = page_rows_, .after = state->resume_key}, window->chunk.arena());
        window->chunk.add(page.rows);
        window->resume_key = std::move(page.resume_key);
        window->is_last = page.is_last;
        page_rows_ = page.next_limit;
        not_before_ = {};
      }
    }
  } catch (const sql::Failure& failure) {
    if (!failure.is_about_a_lock() && !failure.is_about_a_changed_table()) throw;
    window.reset();
    if (failure.is_about_a_lock()) not_before_ = Clock::now() + pause_for_a_lock;
    awaited_look_ = schema_.request_look();
  }
  server_.session().query("ROLLBACK");
  if (window) window->end = server_.end();
  window_ = std::move(window);
}

void Snapshotter::read_owed(Window& window, sql::Scan& scan) {
  const Table& table = window.chunk.shown()->table;
  Arena& arena = window.chunk.arena();
  window.owed = debts_.oldest_keys(window.table);
  std::size_t asked = 0;
  while (asked < window.owed.size() && arena.bytes() < owed_bytes) {
    std::vector<const Value*> like;
    for (; asked < window.owed.size() && like.size() < owed_keys_per_query; ++asked)
      like.push_back(row_of_key(table, window.owed[asked], arena));
    window.chunk.add(scan.read_like(like, arena));
  }
  window.owed.resize(asked);
}

bool Snapshotter::close(Window& window, Lsn at, Batch& batch) {
  const TableStates::Entry now = ledger_.find(window.state->name);
  if (window.chunk.is_spoiled() || !now || now->shape != window.state->shape || now->phase != window.state->phase)
    return false;
  batch.arena.adopt(window.chunk.arena());
  if (!window.owed.empty()) {
    close_owed(window, at, batch);
    return true;
  }
  std::vector<const Value*> rows = window.chunk.rows();
  std::erase(rows, nullptr);
  const Notes::Entry resent = notes_.find(resend_note(window.table));
  add_reads(window.chunk.shown(), rows, batch, resent ? parse_tag(resent->text) : 0);
  if (resent && window.is_last) notes_.erase(resent->name);
  advance(now->name, std::move(window.resume_key), rows.size(), window.is_last, batch);
  return true;
}

void Snapshotter::close_owed(const Window& window, Lsn at, Batch& batch) {
  std::map<std::uint64_t, std::vector<const Value*>> rows;  // By tag.
  std::set<std::string> sent;
  for (const Value* const row : window.chunk.rows()) {
    if (row == nullptr) continue;
    const std::string& key = *sent.insert(packed_key(window.chunk.shown()->table, row)).first;
    rows[debts_.find(window.table, key).value_or(Debts::Debt()).tag].push_back(row);
  }
  for (const auto& [tag, alike] : rows) add_reads(window.chunk.shown(), alike, batch, tag);
  for (const std::string& key : window.owed) {
    if (!window.chunk.is_owed_again(key)) {
      debts_.settle(window.table, key);
    } else if (sent.contains(key) || !server_.capture().needs_whole_rows) {
      debts_.renew(window.table, key, at);
    }
  }
}

void Snapshotter::send_piece(Piece& piece, Batch& batch) {
  const sql::Scan::Page page = piece.scan->read_more(batch.arena);
  add_reads(ledger_.shown(*ledger_.find(piece.name)), page.rows, batch);
  // Not a place to resume at: it only keeps two reads from being taken for the same.
  advance(piece.name, std::to_string(random64()), page.rows.size(), page.is_last, batch);
  if (!page.is_last) return;
  server_.source().end_snapshot();
  piece.cut.end = server_.end();
  notes_.put(fmt::format("{}{}", cut_note, piece.table), piece.cut.visibility.text() + " " + lsn_text(piece.cut.end));
  cuts_.insert_or_assign(piece.table, std::move(piece.cut));
  piece_.reset();
  not_before_ = {};
}

void Snapshotter::advance(const TableName& name, std::string resume_key, std::size_t rows, bool is_last, Batch& batch) {
  ledger_.advance(name, std::move(resume_key), rows, rows_expected_);
  batch.progress = ledger_.progress(name, is_last);
  if (!is_last) return;
  ledger_.complete(name, TableLedger::Cause::own(batch));
  subject_ = 0;
}

}  // namespace tailrace::postgres
