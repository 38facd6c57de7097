// Invariant: a snapshot's rows are sent at exactly the point of the outbox at which the poller has cut for them.
// So they are newer than every change before, and older than every change after.

#include "strategies/polling/outbox_source.h"

#include <algorithm>

#include "core/hash.h"

namespace tailrace::polling {
namespace {

constexpr std::uint64_t batch_bytes = std::uint64_t{512} << 10U;
constexpr Duration pause_for_a_table{100};

bool is_pageable(const TablePtr& shape) { return shape && !shape->key_index.empty(); }

// What a turn with the poller has given.
struct Cut {
  std::uint64_t at = 0;
  std::map<TableName, TablePtr> shapes;  // Of all captured tables.

  TablePtr shape;     // Of the table that was read, if one was.
  std::string after;  // Where the page starts.
  Arena arena;
  sql::Scan::Page page;
  std::unique_ptr<sql::Scan> rest;  // Of a table that is read in one piece.
  bool has_begun = false;
};

class OutboxSource final : public ChangeSource {
 public:
  OutboxSource(const Capture& capture, const sql::Address& address, Outbox& outbox, Station& station,
               std::stop_token cancel)
      : capture_(capture), address_(address), outbox_(outbox), station_(station), cancel_(std::move(cancel)) {}

  void open(const Position& position) override {
    position_ = position;
    mark_ = position.mark.value_or(Mark());
    cursor_ = position.partial ? position.partial->steps : mark_.offset;
    ledger_ = std::make_unique<TableLedger>(capture_, position.tables, TableLedger::Shapes::stored);
    entries_ = std::make_unique<EntryReader>(capture_, *ledger_);
    for (const TableStates::Entry& state : position.tables.entries()) {
      if (state->phase == Phase::reading && !is_pageable(state->shape)) ledger_->invalidate(state->name);
    }
    const Head head = Head::of(outbox_.notes());
    if (!backlog_of(outbox_, head, {.server = mark_.server, .offset = cursor_})) throw lost(head, mark_, capture_);
    end_ = head.end.items;
    failures_ = station_.news().failures;
    attendance_ = station_.attend();
  }

  bool poll(Batch& batch, Deadline deadline) override {
    if (failure_) throw Error(*failure_);
    Station::News news = station_.news();
    if (cursor_ >= std::max(end_, news.head.end.items) && !cut_ && !wants_cut()) {
      // One who waits for a wish must hear of it, however soon it is granted.
      if (news.grants == std::exchange(grants_, news.grants) && !has_failed(news)) {
        station_.wait(news, needs_cut() ? std::min(deadline, next_cut_) : deadline, cancel_);
      }
      news = station_.news();
    }
    end_ = std::max(end_, news.head.end.items);
    if (!cut_ && wants_cut() && (is_level_ || cursor_ == end_)) make_cut();
    if (cursor_ < (cut_ ? cut_->at : end_)) {
      read_entries(cut_ ? cut_->at : end_, batch);
    } else if (cut_) {
      use_cut(*cut_, batch);
    } else if (has_failed(news)) {
      throw Error(*news.error);  // NOLINT(bugprone-unchecked-optional-access): has_failed() has looked.
    }
    return finish(batch);
  }

  Mark end() override { return {.offset = station_.wish()}; }

  [[nodiscard]] bool reached(const Mark& mark) const override {
    const std::optional<std::uint64_t> goal = station_.granted(mark.offset);
    return goal && cursor_ >= *goal && is_described_;
  }

  void acknowledge(const HeldMarks& held) override { station_.acknowledge(held); }

 private:
  [[nodiscard]] bool has_failed(const Station::News& news) const { return news.error && news.failures > failures_; }
  [[nodiscard]] bool needs_cut() const { return !is_described_ || ledger_->states().snapshot_pending(); }
  [[nodiscard]] bool wants_cut() const { return needs_cut() && Clock::now() >= next_cut_; }

  void read_entries(std::uint64_t to, Batch& batch) {
    const std::vector<Outbox::Entry> entries = outbox_.read(cursor_, to, batch_bytes);
    if (entries.empty() || entries.front().start.items != cursor_) throw lost({.epoch = mark_.server}, mark_, capture_);
    for (const Outbox::Entry& entry : entries) {
      if (entry.start.items != cursor_) break;
      const TableStates before = ledger_->states();
      const std::size_t records = batch.records.size();
      try {
        const EntryReader::Summary summary = entries_->read(entry.body, entry_identity(mark_.server, cursor_), batch);
        cursor_ += summary.items;
        if (summary.ends_round) mark_.offset = cursor_;
      } catch (const Error& error) {
        // The entries before it go out first.
        if (&entry == &entries.front()) throw;
        failure_ = error;
        batch.records.resize(records);
        ledger_ = std::make_unique<TableLedger>(capture_, before, TableLedger::Shapes::stored);
        return;
      }
    }
    is_level_ = cursor_ >= end_;
  }

  void make_cut() {
    if (!source_ && ledger_->states().snapshot_pending()) source_ = address_.open_source(cancel_);
    auto cut = std::make_unique<Cut>();
    try {
      station_.take_turn(cancel_, [&](const Station::Turn& turn) {
        turn.poller.cut(source_.get());
        for (auto& [name, table] : turn.watch.tables())
          cut->shapes[name] = turn.journal.masks().stored(table.told.shape);
        if (Watched* const table = source_ ? choose(turn.watch) : nullptr) read(turn, *table, *cut);
        cut->at = turn.journal.head().end.items;
      });
    } catch (const sql::Failure& failure) {
      if (!failure.is_about_a_changed_table()) throw;
      throw Error(ErrorKind::transient, failure.what());
    }
    if (source_ && !cut->rest) source_->end_snapshot();
    cut_ = std::move(cut);
  }

  // A table that has been begun comes first.
  Watched* choose(TableWatch& watch) const {
    Watched* chosen = nullptr;
    for (const TableStates::Entry& state : ledger_->states().entries()) {
      const auto table = state->phase == Phase::complete ? watch.tables().end() : watch.tables().find(state->name);
      if (table == watch.tables().end() || !table->second.is_ready) continue;
      if (chosen == nullptr || state->phase == Phase::reading) chosen = &table->second;
    }
    return chosen;
  }

  void read(const Station::Turn& turn, Watched& table, Cut& cut) {
    const TableStates::Entry state = ledger_->find(table.name());
    cut.shape = table.told.shape;
    if (state->phase == Phase::reading && state->shape->has_key_of(*cut.shape)) cut.after = state->resume_key;
    if (subject_ != cut.shape) {
      subject_ = cut.shape;
      limit_ = sql::Scan::first_limit;
      rows_expected_ = source_->estimate_rows(table.name());
    }
    if (is_pageable(cut.shape)) {
      cut.page = turn.poller.read_page(*source_, table, {.limit = limit_, .after = cut.after}, cut.arena);
      turn.watch.require_same_types(*source_, {cut.shape});
      limit_ = cut.page.next_limit;
    } else {
      turn.watch.require_same_types(*source_, {cut.shape});
      cut.rest = source_->scan(*cut.shape);
      cut.rest->select({});
    }
  }

  void use_cut(Cut& cut, Batch& batch) {
    const auto cause = TableLedger::Cause::own(batch);
    if (!std::exchange(cut.has_begun, true)) {
      describe(cut, cause);
      ledger_->clear_for_reading(cause);
      if (!is_wanted(cut)) {
        if (!cut.shape && source_) next_cut_ = Clock::now() + pause_for_a_table;
        const bool is_streaming = cut.rest != nullptr;
        cut_.reset();
        if (is_streaming || !ledger_->states().snapshot_pending()) source_.reset();
        return;
      }
    }
    if (cut.rest) {
      cut.page = cut.rest->read_more(cut.arena);
      // Not a place to resume at: it only keeps two reads from being taken for the same.
      cut.page.resume_key = std::to_string(random64());
    }
    send(cut, cause);
    if (cut.rest && !cut.page.is_last) return;
    if (cut.rest) source_->end_snapshot();
    cut_.reset();
    if (!ledger_->states().snapshot_pending()) source_.reset();
  }

  void describe(const Cut& cut, const TableLedger::Cause& cause) {
    std::vector<TablePtr> shapes;
    for (const TableStates states = ledger_->states(); const TableStates::Entry& state : states.entries()) {
      if (!cut.shapes.contains(state->name)) ledger_->remove(state->name, cause);
    }
    for (const auto& [name, shape] : cut.shapes) {
      const TableStates::Entry state = ledger_->find(name);
      // It came between the listing of the tables and the sink's first position.
      if (!state) ledger_->appear(name);
      if (!state || !state->shape || !is_described_) shapes.push_back(shape);
    }
    ledger_->describe(shapes, cause);
    is_described_ = true;
  }

  // The entries before the cut may have changed what the sink needs.
  [[nodiscard]] bool is_wanted(const Cut& cut) const {
    const TableStates::Entry state = cut.shape ? ledger_->find(cut.shape->name) : nullptr;
    if (!state) return false;
    return cut.after.empty() ? state->phase == Phase::unread
                             : state->phase == Phase::reading && state->resume_key == cut.after;
  }

  void send(Cut& cut, const TableLedger::Cause& cause) {
    const TableName& name = cut.shape->name;
    Batch& batch = cause.batch;
    batch.arena.adopt(cut.arena);
    const ProjectionPtr& shown = ledger_->shown(*ledger_->find(name));
    // Unlike those of the outbox, these rows have not been masked.
    const ProjectionPtr clear = capture_.columns.masks().for_clear_rows(shown->table);
    Record record{.op = Op::read, .shown = batch.hold(clear ? clear : shown), .origin = batch.hold(cause.origin)};
    for (const Value* const row : cut.page.rows) {
      record.after = row;
      batch.records.push_back(record);
      ++record.ordinal;
    }
    ledger_->advance(name, cut.page.resume_key, cut.page.rows.size(), rows_expected_);
    batch.progress = ledger_->progress(name, cut.page.is_last);
    if (cut.page.is_last) ledger_->complete(name, cause);
  }

  bool finish(Batch& batch) {
    Position now{.strategy = position_.strategy, .mark = mark_, .tables = ledger_->states()};
    if (cursor_ != mark_.offset) now.partial = {.steps = cursor_};
    const bool moved = !batch.records.empty() || now.mark != position_.mark || now.partial != position_.partial ||
                       !now.tables.is_copy_of(position_.tables);
    batch.end = position_ = std::move(now);
    return moved;
  }

  const Capture& capture_;
  const sql::Address& address_;
  Outbox& outbox_;
  Station& station_;
  const std::stop_token cancel_;
  std::shared_ptr<void> attendance_;
  std::uint64_t failures_ = 0;  // The poller's, before this reader.
  std::uint64_t grants_ = 0;
  std::optional<Error> failure_;

  Position position_;
  Mark mark_;                 // The end of the last round that was read.
  std::uint64_t cursor_ = 0;  // The next item.
  std::uint64_t end_ = 0;
  bool is_level_ = false;  // The last read took all that there was. A busy outbox has more by the next.
  std::unique_ptr<TableLedger> ledger_;
  std::unique_ptr<EntryReader> entries_;

  bool is_described_ = false;  // The ledger has been compared with the poller's tables.
  Deadline next_cut_;
  std::unique_ptr<sql::Source> source_;
  std::unique_ptr<Cut> cut_;
  TablePtr subject_;
  std::size_t limit_ = 0;
  std::uint64_t rows_expected_ = 0;
};

}  // namespace

std::unique_ptr<ChangeSource> make_outbox_source(const Capture& capture, const sql::Address& address, Outbox& outbox,
                                                 Station& station, std::stop_token cancel) {
  return std::make_unique<OutboxSource>(capture, address, outbox, station, std::move(cancel));
}

}  // namespace tailrace::polling
