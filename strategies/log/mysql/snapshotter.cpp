#include "strategies/log/mysql/snapshotter.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/hash.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{2} << 20U;
constexpr std::size_t first_chunk_rows = 256;
constexpr std::size_t most_chunk_rows = 16'384;
constexpr std::size_t most_changed_keys = 50'000;
constexpr Duration pause_between_tries{5};

std::string key_of(const Table& table, const auto& value_at) {
  std::string key;
  for (const KeyPart& part : table.key) {
    const Value& value = value_at(part.column);
    const bool has_bytes = value.type() >= Value::Type::text;
    const auto number = std::bit_cast<std::array<char, 8>>(has_bytes ? value.as_string().size() : value.as_uint64());
    key.append(number.data(), number.size());
    if (has_bytes) key += value.as_string();
  }
  return key;
}

std::string key_of_row(const Table& table, const Value* row) {
  return key_of(table, [&](std::size_t column) { return row[column]; });
}

void drop_changed(const Table& table, std::vector<const Value*>& rows, std::unordered_set<std::string>& changed) {
  if (!changed.empty()) std::erase_if(rows, [&](const Value* row) { return changed.contains(key_of_row(table, row)); });
  changed.clear();
}

bool is_same_read(const TableStates::Entry& now, const TableState& then) {
  return now && now->shape == then.shape && now->phase == then.phase;
}

TableLedger::Cause own_cause(Batch& batch) { return {.batch = batch, .origin = Origin::unique()}; }

}  // namespace

Snapshotter::Snapshotter(BinlogServer& server, const LogReader& reader, TableLedger& ledger, SchemaTracker& schema,
                         const Assembler& assembler)
    : server_(server), reader_(reader), ledger_(ledger), schema_(schema), assembler_(assembler) {}

void Snapshotter::start() {
  for (const TableStates states = ledger_.states(); const TableStates::Entry& state : states.entries()) {
    if (state->phase == Phase::reading && (!state->shape || !TableScan::is_pageable(*state->shape))) {
      ledger_.invalidate(state->name);
    }
  }
}

bool Snapshotter::is_due() const {
  return (subject_ || ledger_.states().snapshot_pending()) && reader_.cursor() >= wait_for_ &&
         (!wait_until_ || Clock::now() >= *wait_until_);
}

Deadline Snapshotter::due_by() const { return wait_until_.value_or(Deadline::max()); }

bool Snapshotter::step(Batch& batch) {
  wait_until_.reset();
  if (subject_ && subject_->streaming) {
    stream_piece(*subject_, batch);
    return true;
  }
  if (window_ && (window_->voided || !is_same_read(ledger_.find(window_->state->name), *window_->state)))
    window_.reset();
  if (!window_ && !choose_table(batch)) return false;
  if (!window_->was_read) read(*subject_, *window_);
  if (!window_->was_read || reader_.cursor() < wait_for_) return false;
  const std::unique_ptr<Window> window = std::move(window_);
  return close(*subject_, *window, batch);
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
  schema_.describe(awaiting, own_cause(batch));  // Again, in case DDL has bypassed the log.
  ledger_.clear_for_reading(own_cause(batch));
  return true;
}

bool Snapshotter::choose_table(Batch& batch) {
  if (!clear_tables(batch)) return false;
  TableStates::Entry next;
  for (const TableStates::Entry& state : ledger_.states().entries()) {
    if (state->shape && state->phase >= Phase::unread && (!next || state->phase > next->phase)) next = state;
  }
  if (!next) {
    subject_.reset();
    session_.reset();
    return false;
  }
  if (!subject_ || subject_->shape != next->shape) {
    const ProjectionPtr shown = ledger_.shown(*next);
    subject_ = std::make_unique<Subject>(Subject{.shape = next->shape,
                                                 .shown = shown,
                                                 .scan = {shown, server_.dialect().spelling().charsets},
                                                 .chunk_rows = first_chunk_rows});
  }
  window_ = std::make_unique<Window>(Window{.state = next,
                                            .opened_at = reader_.mark(),
                                            .transactions = reader_.transactions_read(),
                                            .row_events = assembler_.row_events(next->name)});
  return true;
}

void Snapshotter::read(Subject& subject, Window& window) {
  if (!server_.shows(window.opened_at, reader_.transactions_read() - window.transactions)) {
    wait_until_ = Clock::now() + pause_between_tries;
    return;
  }
  std::optional<ExactCut::Cut> cut;
  try {
    if (subject.rows_expected == 0) subject.rows_expected = server_.catalog().estimate_rows(subject.shape->name);
    if (TableScan::is_pageable(*subject.shape)) {
      read_chunk(subject, window);
    } else {
      if (!subject.cut) subject.cut = std::make_unique<ExactCut>(server_, subject.shape, subject.scan.select_all());
      cut = subject.cut->try_cut();
      if (!cut) {
        wait_until_ = Clock::now() + std::chrono::seconds(1);  // Those whom the attempt held up get their turn.
        return;
      }
    }
  } catch (const ServerError& error) {
    if (!error.is_about_a_changed_table()) throw;
    window.table_changed = true;  // The DDL should be in the stream by the time the window closes.
    session_.reset();
  }
  window.was_read = true;
  // While the window waited, the stream may have passed transactions that the snapshot does not see yet.
  window.certain = cut && cut->certain && cut->at >= reader_.cursor();
  wait_for_ = cut ? cut->at : LogOffset::of(server_.end());
}

void Snapshotter::read_chunk(Subject& subject, Window& window) {
  if (!session_) {
    session_ = server_.connect();
    session_->query(TableScan::session_settings());
  }
  session_->stream(subject.scan.select_chunk(window.state->resume_key, subject.chunk_rows));
  std::vector<std::string> last_key;
  std::size_t fetched = 0;
  for (auto row = session_->next_row(); !row.empty(); row = session_->next_row(), ++fetched) {
    if (window.arena.bytes() > 2 * chunk_bytes) continue;  // Rows are larger than expected: the next chunk has these.
    window.rows.push_back(subject.scan.decode(row, window.arena));
    subject.scan.copy_key_fields(row, last_key);
  }
  window.resume_key = subject.scan.resume_key(last_key);
  window.is_last = fetched < subject.chunk_rows && fetched == window.rows.size();
  const std::size_t fitting = window.rows.size() * chunk_bytes / std::max<std::size_t>(window.arena.bytes(), 1);
  subject.chunk_rows = std::clamp<std::size_t>(fitting, 1, most_chunk_rows);
}

bool Snapshotter::close(Subject& subject, Window& window, Batch& batch) {
  const TableName& name = subject.shape->name;
  if (window.table_changed) {
    const std::string problem = "the table no longer has the columns that it is known to have";
    if (window.state->phase == Phase::reading) ledger_.lose_track(name, problem);
    throw Error(ErrorKind::transient, fmt::format("{}: {}", name.text(), problem));
  }
  if (!subject.cut) {
    drop_changed(subject.shown->table, window.rows, window.changed);
    batch.arena.adopt(window.arena);
    send(subject, window.rows, std::move(window.resume_key), window.is_last, batch);
    return true;
  }
  // A certain cut was taken before the table's definition was held.
  subject.streaming = window.certain ? !schema_.changes_ahead(name) : assembler_.row_events(name) == window.row_events;
  if (!subject.streaming) wait_until_ = Clock::now() + pause_between_tries;
  return false;
}

void Snapshotter::stream_piece(Subject& subject, Batch& batch) {
  std::vector<const Value*> rows;
  bool is_last = false;
  try {
    Session& session = subject.cut->rows();
    while (!is_last && (rows.empty() || batch.bytes() < chunk_bytes / 2)) {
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
  Record record{.op = Op::read, .shown = batch.hold(subject.shown), .origin = batch.hold(Origin::unique())};
  for (const Value* row : rows) {
    record.after = row;
    batch.records.push_back(record);
    ++record.ordinal;
  }
  ledger_.advance(name, std::move(resume_key), rows.size(), subject.rows_expected);
  batch.progress = ledger_.progress(name, is_last);
  if (!is_last) return;
  ledger_.complete(name, own_cause(batch));
  subject_.reset();
  if (!ledger_.states().snapshot_pending()) session_.reset();
}

void Snapshotter::note_changes(std::span<const Record> records) {
  Window& window = *window_;
  const Table& table = subject_->shown->table;
  for (const Record& record : records) {
    if (record.shown != subject_->shown.get() && record.table().name != table.name) continue;
    // A drift has already told the sink that the table may be off.
    window.voided |= !record.is_row() && record.op != Op::drift;
    if (window.voided || subject_->cut || !record.is_row()) continue;
    if (record.before != nullptr) window.changed.insert(key_of_row(table, record.before));
    if (record.after == nullptr) continue;
    window.changed.insert(key_of(table, [&](std::size_t column) { return record.key_value(column); }));
  }
  if (window.changed.size() < most_changed_keys) return;
  window.voided |= !window.was_read;
  drop_changed(table, window.rows, window.changed);
}

}  // namespace tailrace::mysql
