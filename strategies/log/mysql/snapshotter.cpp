#include "strategies/log/mysql/snapshotter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/hash.h"
#include "strategies/log/echo.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t first_chunk_rows = 256;
constexpr std::size_t most_chunk_rows = 16'384;
// The server's work of skipping to them grows with the square of their number.
constexpr std::size_t most_chunks_of_a_table = 4;

}  // namespace

Snapshotter::Snapshotter(BinlogServer& server, const LogReader& reader, TableLedger& ledger, SchemaTracker& schema,
                         const Assembler& assembler, std::size_t readers)
    : server_(server),
      reader_(reader),
      ledger_(ledger),
      schema_(schema),
      assembler_(assembler),
      readers_(server, readers) {}

void Snapshotter::start() {
  for (const TableStates states = ledger_.states(); const TableStates::Entry& state : states.entries()) {
    if (state->phase == Phase::reading && (!state->shape || !TableScan::is_pageable(*state->shape))) {
      ledger_.invalidate(state->name);
    }
  }
}

bool Snapshotter::is_due() const {
  return (!subjects_.empty() || ledger_.states().snapshot_pending()) && reader_.cursor() >= wait_for_ &&
         (!wait_until_ || Clock::now() >= *wait_until_);
}

Deadline Snapshotter::due_by() const { return wait_until_.value_or(Deadline::max()); }

bool Snapshotter::step(Batch& batch) {
  wait_until_.reset();
  if (streaming_ != nullptr) {
    stream_piece(*streaming_, batch);
    return true;
  }
  round_.remove_if([&](const Attempt& attempt) { return attempt.window.is_void(ledger_); });
  if (round_.empty() && !open_round(batch)) return false;
  if (!round_.front().window.was_read()) read();
  if (!round_.front().window.was_read() || reader_.cursor() < wait_for_) return false;
  Attempt attempt = std::move(round_.front());
  round_.pop_front();
  return close(attempt, batch);
}

// Tables are emptied and read only once the stream has caught up, so that DDL in a backlog comes before that.
bool Snapshotter::clear_tables(Batch& batch) {
  std::vector<TableName> awaiting;
  bool unprepared = !has_caught_up_;
  for (const TableStates::Entry& state : ledger_.states().entries()) {
    if (state->phase == Phase::complete || state->phase == Phase::reading) continue;
    const bool ready = state->phase == Phase::unread && state->shape;
    if (!ready || !has_caught_up_) awaiting.push_back(state->name);
    unprepared |= !ready;
  }
  if (!unprepared) return true;
  if (!std::exchange(catching_up_, true)) wait_for_ = LogOffset::of(server_.end());
  if (reader_.cursor() < wait_for_) return false;
  catching_up_ = false;
  has_caught_up_ = true;
  schema_.describe(awaiting, TableLedger::Cause::own(batch));  // Again, in case DDL has bypassed the log.
  ledger_.clear_for_reading(TableLedger::Cause::own(batch));
  return true;
}

bool Snapshotter::open_round(Batch& batch) {
  if (!clear_tables(batch)) return false;
  std::erase_if(subjects_, [&](const auto& named) {
    const TableStates::Entry state = ledger_.find(named.first);
    return !state || state->phase < Phase::unread || state->shape != named.second.shape;
  });
  std::vector<TableStates::Entry> next;
  for (const Phase phase : {Phase::reading, Phase::unread}) {
    for (const TableStates::Entry& state : ledger_.states().entries()) {
      if (next.size() < readers_.count() && state->shape && state->phase == phase) next.push_back(state);
    }
  }
  // A cut that is left open would hold its table's definition, or its lock.
  std::erase_if(subjects_, [&](const auto& named) { return named.second.cut && named.first != next.front()->name; });
  for (const TableStates::Entry& state : next) {
    const bool is_pageable = TableScan::is_pageable(*state->shape);
    Subject& subject = subject_for(*state);
    if (!round_.empty() && (!is_pageable || subject.waits_for_its_turn)) break;
    round_.push_back({.subject = subject,
                      .window = {state, is_pageable ? subject.shown : nullptr, reader_},
                      .activity = assembler_.activity(state->name)});
    if (is_pageable) continue;
    readers_.disconnect();  // The cut needs connections of its own.
    break;
  }
  if (round_.empty()) readers_.disconnect();
  return !round_.empty();
}

Snapshotter::Subject& Snapshotter::subject_for(const TableState& state) {
  if (const auto known = subjects_.find(state.name); known != subjects_.end()) return known->second;
  const ProjectionPtr shown = ledger_.shown(state);
  Subject subject{.shape = state.shape,
                  .shown = shown,
                  .scan = {shown, server_.dialect().spelling().charsets},
                  .chunk_rows = first_chunk_rows};
  return subjects_.emplace(state.name, std::move(subject)).first->second;
}

void Snapshotter::read() {
  // All were opened at one point of the stream.
  Attempt& first = round_.front();
  if (!first.window.is_visible(server_, assembler_.prepared())) {
    wait_until_ = Clock::now() + Window::pause;
    return;
  }
  Subject& subject = first.subject;
  std::optional<ExactCut::Cut>& cut = first.cut;
  try {
    if (TableScan::is_pageable(*subject.shape)) {
      read_chunks();
    } else {
      if (subject.rows_expected == 0) subject.rows_expected = server_.catalog().estimate_rows(subject.shape->name);
      if (!subject.cut) subject.cut = std::make_unique<ExactCut>(server_, subject.shape, subject.scan.select_all());
      cut = subject.cut->try_cut();
      if (!cut) {
        wait_until_ = Clock::now() + std::chrono::seconds(1);  // Those whom the attempt held up get their turn.
        return;
      }
    }
  } catch (const ServerError& error) {
    if (!error.is_about_a_changed_table()) throw;
    first.table_changed = true;  // The DDL should be in the stream by the time the window closes.
  }
  if (!first.window.was_read()) first.window.set_rows({});
  round_.remove_if([](const Attempt& attempt) { return !attempt.window.was_read(); });
  // While the window waited, the stream may have passed transactions that the snapshot does not see yet.
  if (cut && cut->at < reader_.cursor()) cut->certain = false;
  wait_for_ = cut ? cut->at : LogOffset::of(server_.end());
}

void Snapshotter::read_chunks() {
  std::vector<ChunkReaders::Request> requests;
  std::vector<std::size_t> counts;
  std::size_t spare = readers_.count() - round_.size();
  for (const Attempt& attempt : round_) {
    const Subject& subject = attempt.subject;
    const bool skips = subject.can_skip.value_or(false) && !subject.waits_for_its_turn;
    const std::size_t count = counts.emplace_back(skips ? std::min(1 + spare, most_chunks_of_a_table) : 1);
    spare -= count - 1;
    for (std::size_t i = 0; i < count; ++i) {
      requests.push_back({.shown = subject.shown,
                          .after = attempt.window.state().resume_key,
                          .skip = i * subject.chunk_rows,
                          .rows = subject.chunk_rows});
    }
  }
  std::vector<std::optional<Chunk>> chunks = readers_.read(requests);
  std::span<std::optional<Chunk>> rest = chunks;
  auto count = counts.begin();
  for (Attempt& attempt : round_) {
    take_chunks(attempt, rest.first(*count));
    rest = rest.subspan(*count++);
  }
}

void Snapshotter::take_chunks(Attempt& attempt, std::span<std::optional<Chunk>> chunks) {
  Subject& subject = attempt.subject;
  Window& window = attempt.window;
  subject.waits_for_its_turn = !std::ranges::all_of(chunks, &std::optional<Chunk>::has_value);
  if (!chunks.front()) return;
  std::vector<const Value*> rows;
  attempt.resume_key = window.state().resume_key;
  for (std::optional<Chunk>& chunk : chunks) {
    if (!chunk || attempt.is_last || chunk->after != attempt.resume_key) break;
    rows.insert(rows.end(), chunk->rows.begin(), chunk->rows.end());
    window.arena().adopt(chunk->arena);
    attempt.resume_key = std::move(chunk->resume_key);
    attempt.is_last = chunk->is_last;
  }
  const std::size_t fitting = rows.size() * readers_.chunk_bytes() / std::max<std::size_t>(window.arena().bytes(), 1);
  subject.chunk_rows = std::clamp<std::size_t>(fitting, 1, most_chunk_rows);
  window.set_rows(std::move(rows));
}

bool Snapshotter::close(Attempt& attempt, Batch& batch) {
  Subject& subject = attempt.subject;
  const TableName& name = subject.shape->name;
  if (attempt.table_changed) {
    const std::string problem = "the table no longer has the columns that it is known to have";
    if (attempt.window.state().phase == Phase::reading) ledger_.lose_track(name, problem);
    throw Error(ErrorKind::transient, fmt::format("{}: {}", name.text(), problem));
  }
  if (!attempt.cut) {
    if (!attempt.is_last && !subject.can_skip) size_up(subject);
    send(subject, attempt.window.close(batch), std::move(attempt.resume_key), attempt.is_last, batch);
    return true;
  }
  const Activity activity = assembler_.activity(name);
  const bool is_certain = attempt.cut->certain &&
                          activity.last_xa_commit <= std::max(attempt.cut->locked_at, attempt.activity.last_xa_commit);
  // A certain cut was taken before the table's definition was held.
  if (is_certain ? !schema_.changes_ahead(name) : activity.row_events == attempt.activity.row_events) {
    streaming_ = &subject;
  } else {
    wait_until_ = Clock::now() + Window::pause;
  }
  return false;
}

void Snapshotter::size_up(Subject& subject) {
  try {
    subject.rows_expected = server_.catalog().estimate_rows(subject.shape->name);
    subject.can_skip = readers_.can_skip(*subject.shape);
  } catch (const ServerError& error) {
    if (!error.is_about_a_changed_table()) throw;  // The stream will tell.
  }
}

void Snapshotter::stream_piece(Subject& subject, Batch& batch) {
  std::vector<const Value*> rows;
  bool is_last = false;
  try {
    Session& session = subject.cut->rows();
    while (!is_last && (rows.empty() || batch.bytes() < Window::usual_bytes / 2)) {
      const std::span<const std::string_view> row = session.next_row();
      is_last = row.empty();
      if (!is_last) rows.push_back(subject.scan.decode(row, batch.arena));
    }
  } catch (const ServerError& error) {
    if (!error.is_about_a_changed_table()) throw;
    throw Error(ErrorKind::transient, error.what());
  }
  // Not a place to resume at: it only keeps two reads from being taken for the same.
  send(subject, rows, std::to_string(random64()), is_last, batch);
}

void Snapshotter::send(const Subject& subject, std::span<const Value* const> rows, std::string resume_key, bool is_last,
                       Batch& batch) {
  const TableName name = subject.shape->name;
  add_reads(subject.shown, rows, batch);
  ledger_.advance(name, std::move(resume_key), rows.size(), subject.rows_expected);
  batch.progress = ledger_.progress(name, is_last);
  if (!is_last) return;
  ledger_.complete(name, TableLedger::Cause::own(batch));
  streaming_ = nullptr;
  subjects_.erase(name);
  if (!ledger_.states().snapshot_pending()) readers_.disconnect();
}

}  // namespace tailrace::mysql
