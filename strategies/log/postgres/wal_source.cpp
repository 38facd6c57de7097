#include "strategies/log/postgres/wal_source.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "strategies/log/postgres/assembler.h"
#include "strategies/log/postgres/slot_reader.h"

namespace tailrace::postgres {
namespace {

using pgoutput::Type;

// A batch ends with the first transaction that takes it past the first size, or within one that takes it past the
// second.
constexpr std::size_t batch_bytes = 512U << 10U;
constexpr std::size_t split_bytes = 2U << 20U;
// The server sends each row on its own, so a batch waits a little for more.
constexpr Duration linger{2};
// How soon a batch goes out that only moves the position.
constexpr Duration idle_linger{50};
// A mark on a silent server is renewed this often, or the next write would seem to have waited since the last.
constexpr Duration freshness{10'000};
constexpr std::uint64_t notable_backlog = 16U << 20U;

// A source that has been opened.
class Stream {
 public:
  Stream(WalServer& server, const Endpoint& endpoint, SlotKeeper& keeper, const Position& position, const Mark& mark,
         const std::stop_token& cancel)
      : server_(server),
        reader_(server, endpoint, keeper, mark, cancel),
        // The tracker makes the column rules follow a rename, by the column's number.
        ledger_(server.capture(), position.tables, TableLedger::Shapes::ruled),
        notes_(position.notes),
        debts_(notes_),
        watch_(server),
        schema_(server, watch_, ledger_, debts_, notes_),
        snapshotter_(server, watch_, ledger_, schema_, debts_, notes_),
        assembler_(server, ledger_, schema_, snapshotter_, debts_, position.partial),
        settled_(position),
        backlog_start_(mark.offset),
        backlog_end_(server.written()) {
    ledger_.keep_rosters_in(notes_);
  }

  bool poll(Batch& batch, Deadline deadline) {
    if (failure_) throw Error(*failure_);
    moved_ = false;
    settled_records_ = 0;
    try {
      fill(batch, deadline);
    } catch (const Error& error) {
      failure_ = server_.stopped_at(reader_.mark(), error);
      if (!moved_) throw Error(*failure_);
      batch.records.resize(settled_records_);
    }
    if (!moved_) return false;
    // A debt from a transaction that has failed only has a row read once too often.
    debts_.save(settled_.notes);
    notes_ = settled_.notes;
    settled_.mark = reader_.mark();
    batch.end = settled_;
    if (!batch.progress) batch.progress = catch_up();
    return true;
  }

  [[nodiscard]] bool reached(const Mark& mark) const {
    return !failure_ && !settled_.partial && at() >= mark.offset && schema_.has_caught_up() &&
           !debts_.has_older_than(mark.offset);
  }

 private:
  [[nodiscard]] Lsn at() const { return reader_.mark().offset; }

  void fill(Batch& batch, Deadline deadline) {
    leave_by_ = Deadline::max();
    if (!std::exchange(started_, true)) {
      schema_.start(TableLedger::Cause::own(batch));
      settle_own_work(batch);
    }
    if (!settled_.partial) reader_.prefer_the_slot();
    while (transaction_ || settled_.partial ? go_on_with_transaction(batch)
                                            : go_on_between_transactions(batch, deadline))
      continue;  // NOLINT(readability-redundant-control-flow)
  }

  // Each takes one step, and returns false when the batch is to go out.
  bool go_on_with_transaction(Batch& batch) {
    const bool was_split = settled_.partial.has_value();
    if (const std::optional<pgoutput::Frame> frame = reader_.next(Deadline::max())) follow(*frame, batch);
    if (!transaction_) return was_split == settled_.partial.has_value() && batch.bytes() < batch_bytes;
    if (batch.bytes() < split_bytes) return true;
    settled_.partial = assembler_.split();
    settle(batch);
    return false;
  }

  bool go_on_between_transactions(Batch& batch, Deadline deadline) {
    if (!snapshotter_.is_in_one_piece() && schema_.is_due(at())) {
      const bool had_caught_up = schema_.has_caught_up();
      schema_.step(at(), TableLedger::Cause::own(batch));
      settle_own_work(batch);
      return had_caught_up == schema_.has_caught_up();
    }
    if (snapshotter_.is_due(at())) {
      const bool is_full = snapshotter_.step(at(), batch);
      settle_own_work(batch);
      moved_ |= is_full;
      return !is_full;
    }
    const Deadline limit = moved_ ? leave_by_ : deadline;
    const std::optional<pgoutput::Frame> frame =
        reader_.next(std::min({limit, schema_.due_by(), snapshotter_.due_by()}));
    if (frame) follow(*frame, batch);
    return transaction_ || Clock::now() < (moved_ ? leave_by_ : deadline);
  }

  void follow(const pgoutput::Frame& frame, Batch& batch) {
    if (frame.message.empty()) {
      if (transaction_ || settled_.partial || frame.decoded < at()) return;
      if (frame.decoded == at() && now_ms() - reader_.mark().file_created < freshness.count()) return;
      reader_.move_to(frame.decoded, frame.decoded >= backlog_end_ ? now_ms() : reader_.mark().file_created);
      note_move(idle_linger);
      return;
    }
    const Type type = pgoutput::type_of(frame.message);
    if (type == Type::message && !pgoutput::parse_message(frame.message).is_transactional) return;
    if ((type == Type::begin) == transaction_.has_value()) pgoutput::Cursor::malformed();
    switch (type) {
      case Type::begin:
        transaction_ = pgoutput::parse_begin(frame.message);
        watch_.pass(transaction_->xid);
        assembler_.begin(*transaction_);
        break;
      case Type::commit:
        assembler_.commit(batch);
        reader_.move_to(pgoutput::parse_commit(frame.message), transaction_.value_or(pgoutput::Begin()).time_ms);
        transaction_.reset();
        settled_.partial.reset();
        settle(batch);
        break;
      case Type::relation: assembler_.relation(pgoutput::parse_relation(frame.message)); break;
      case Type::insert:
      case Type::update:
      case Type::remove: assembler_.change(frame.message, batch); break;
      case Type::truncate: assembler_.truncate(frame.message, batch); break;
      case Type::message: assembler_.message(pgoutput::parse_message(frame.message)); break;
      case Type::origin:
      case Type::type: break;
      default: pgoutput::Cursor::malformed();
    }
  }

  void settle(const Batch& batch) {
    settled_records_ = batch.records.size();
    if (!settled_.tables.is_copy_of(ledger_.states())) settled_.tables = ledger_.states();
    if (!settled_.notes.is_copy_of(notes_)) settled_.notes = notes_;
    note_move(batch.records.empty() ? idle_linger : linger);
  }

  void settle_own_work(const Batch& batch) {
    debts_.save(notes_);
    if (batch.records.size() > settled_records_ || !settled_.tables.is_copy_of(ledger_.states()) ||
        !settled_.notes.is_copy_of(notes_))
      settle(batch);
  }

  void note_move(Duration wait) {
    moved_ = true;
    leave_by_ = std::min(leave_by_, Clock::now() + wait);
  }

  // The way through the backlog that was there at the start.
  std::optional<Progress> catch_up() {
    if (backlog_end_ < backlog_start_ + notable_backlog) return std::nullopt;
    Progress progress{.task = Progress::Task::catch_up,
                      .done = std::min(at(), backlog_end_) - backlog_start_,
                      .total = backlog_end_ - backlog_start_,
                      .finished = at() >= backlog_end_};
    if (progress.finished) backlog_start_ = backlog_end_;
    return progress;
  }

  WalServer& server_;
  SlotReader reader_;
  TableLedger ledger_;
  Notes notes_;
  Debts debts_;
  CatalogWatch watch_;
  SchemaTracker schema_;
  Snapshotter snapshotter_;
  Assembler assembler_;
  std::optional<pgoutput::Begin> transaction_;
  bool started_ = false;
  std::optional<Error> failure_;

  // What the batch may be handed over with, should the next step fail.
  Position settled_;
  std::size_t settled_records_ = 0;
  bool moved_ = false;
  Deadline leave_by_;

  Lsn backlog_start_;
  const Lsn backlog_end_;
};

class WalSource final : public ChangeSource {
 public:
  WalSource(const Capture& capture, const Endpoint& endpoint, SlotKeeper& keeper, std::stop_token cancel)
      : endpoint_(endpoint), keeper_(keeper), cancel_(std::move(cancel)), server_(capture, endpoint, cancel_) {}

  void open(const Position& position) override {
    if (!position.mark) throw Error(ErrorKind::bug, "a source was opened without a mark");
    try {
      stream_ = std::make_unique<Stream>(server_, endpoint_, keeper_, position, *position.mark, cancel_);
    } catch (const Error& error) {
      throw server_.stopped_at(*position.mark, error);
    }
  }

  bool poll(Batch& batch, Deadline deadline) override { return stream_->poll(batch, deadline); }
  Mark end() override { return server_.mark_at(server_.end()); }
  [[nodiscard]] bool reached(const Mark& mark) const override { return stream_->reached(mark); }
  void acknowledge(const HeldMarks& held) override { keeper_.acknowledge(held); }

 private:
  const Endpoint& endpoint_;
  SlotKeeper& keeper_;
  const std::stop_token cancel_;
  WalServer server_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

std::unique_ptr<ChangeSource> make_wal_source(const Capture& capture, const Endpoint& endpoint, SlotKeeper& keeper,
                                              std::stop_token cancel) {
  return std::make_unique<WalSource>(capture, endpoint, keeper, std::move(cancel));
}

}  // namespace tailrace::postgres
