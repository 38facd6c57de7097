#include "strategies/log/mysql/binlog_source.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "core/log.h"
#include "core/table_ledger.h"
#include "core/text.h"
#include "strategies/log/mysql/assembler.h"
#include "strategies/log/mysql/hosts.h"
#include "strategies/log/mysql/prepared_search.h"
#include "strategies/log/mysql/rereader.h"
#include "strategies/log/mysql/schema_tracker.h"
#include "strategies/log/mysql/server.h"
#include "strategies/log/mysql/snapshotter.h"

namespace tailrace::mysql {
namespace {

using Outcome = Assembler::Outcome;

// A batch ends with the first transaction that takes it past this.
constexpr std::size_t batch_bytes = 512U << 10U;
// So that the position also moves through traffic that is not captured.
constexpr std::uint64_t log_bytes_per_batch = 8U << 20U;
constexpr std::uint64_t notable_backlog = 16U << 20U;

// The way through the backlog that was there at the start.
class CatchUp {
 public:
  CatchUp(LogFiles files, LogOffset start) : files_(std::move(files)), total_(files_.bytes_after(start)) {
    if (total_ < notable_backlog) total_ = 0;
  }

  std::optional<Progress> progress(LogOffset cursor) {
    if (total_ == 0) return std::nullopt;
    const std::uint64_t left = std::min(total_, files_.bytes_after(cursor));
    Progress progress{.task = Progress::Task::catch_up, .done = total_ - left, .total = total_, .finished = left == 0};
    if (progress.finished) total_ = 0;
    return progress;
  }

 private:
  LogFiles files_;
  std::uint64_t total_;
};

// A source that has been opened.
class Stream {
 public:
  Stream(const Capture& capture, BinlogServer& server, const Position& position, const Mark& mark,
         std::size_t snapshot_readers)
      : capture_(capture),
        strategy_(position.strategy),
        reader_(server.read_from(mark)),
        ledger_(capture, position.tables),
        schema_(capture, server, *reader_, ledger_, position.history),
        search_(server, *reader_, [this](const TableName& name) { return schema_.needs_rows_of(name); }),
        rereading_{.may_have_virtual_columns =
                       [&server](const TableName& name) { return server.may_have_virtual_columns(name); }},
        assembler_(
            capture, server.dialect(), *reader_, ledger_, schema_,
            {.resume = position.partial, .notes = position.notes, .earlier_log = &search_, .rereading = &rereading_}),
        rereader_(server, *reader_, ledger_, assembler_.prepared(), position.notes, capture.needs_whole_rows),
        snapshotter_(server, *reader_, ledger_, schema_, assembler_, snapshot_readers),
        catch_up_(server.files(), mark.server == server.identity() ? LogOffset::of(mark) : LogOffset()),
        partial_(position.partial),
        settled_tables_(position.tables),
        settled_history_(position.history) {}

  bool poll(Batch& batch, Deadline deadline) {
    if (failure_) throw Error(*failure_);
    moved_ = false;
    settled_records_ = 0;
    try {
      fill(batch, deadline);
    } catch (const Error& error) {
      failure_ = stopped_at(reader_->mark(), error, capture_);
      // The mark must not pass a transaction whose records are taken back.
      if (!moved_ || reader_->transactions_read() != settled_transactions_) throw Error(*failure_);
      batch.records.resize(settled_records_);
    }
    if (!moved_) return false;
    rereader_.save(assembler_.notes());
    batch.end = {.strategy = strategy_,
                 .mark = reader_->mark(),
                 .tables = settled_tables_,
                 .notes = assembler_.notes(),
                 .history = settled_history_,
                 .partial = partial_};
    batch.source_ms = reader_->transaction().commit_ms;
    if (!batch.progress) batch.progress = catch_up_.progress(reader_->cursor());
    return true;
  }

  [[nodiscard]] bool reached(const Mark& mark) const {
    if (failure_ || partial_ || !started_) return false;
    if (mark.server == reader_->server())
      return reader_->cursor() >= LogOffset::of(mark) && !rereader_.owes_up_to(LogOffset::of(mark));
    const std::optional<GtidSet> wanted = mark.gtids ? GtidSet::parse(*mark.gtids) : std::nullopt;
    const std::optional<GtidSet>& read = reader_->gtids();
    return wanted && read && read->contains(*wanted) && !rereader_.owes_up_to(reader_->cursor());
  }

  [[nodiscard]] const LogReader& reader() const { return *reader_; }

 private:
  void fill(Batch& batch, Deadline deadline) {
    if (!std::exchange(started_, true)) {
      schema_.start(TableLedger::Cause::own(batch));
      snapshotter_.start();
      settle_own_work(batch);
    }
    const std::uint64_t enough = reader_->bytes_read() + log_bytes_per_batch;
    while (true) {
      const bool within = partial_ || reader_->in_transaction();
      if (!within && (batch.bytes() >= batch_bytes || reader_->bytes_read() >= enough)) return;
      if (!(within ? go_on_with_transaction(batch) : go_on_between_transactions(batch, deadline))) return;
    }
  }

  // Each takes one step, and returns false when the batch is to go out.
  bool go_on_with_transaction(Batch& batch) {
    const bool was_split = partial_.has_value();
    const Outcome outcome = follow(batch, Deadline::max());
    return outcome != Outcome::full && (!was_split || outcome != Outcome::ended);
  }

  bool go_on_between_transactions(Batch& batch, Deadline deadline) {
    if (rereader_.is_due()) {
      if (!batch.records.empty()) return false;  // They need not wait for its query.
      rereader_.step(batch);
      settle_own_work(batch);
      return true;
    }
    if (snapshotter_.is_due()) {
      const bool full = snapshotter_.step(batch);
      assembler_.echoed_reads().mark(std::span(batch.records).subspan(settled_records_), batch);
      settle_own_work(batch);
      return !full;
    }
    const Deadline wake = moved_ ? Deadline() : std::min({deadline, snapshotter_.due_by(), rereader_.due_by()});
    return follow(batch, wake) != Outcome::none || (!moved_ && Clock::now() < deadline);
  }

  Outcome follow(Batch& batch, Deadline deadline) {
    const Outcome outcome = assembler_.next(batch, deadline);
    moved_ |= outcome == Outcome::moved;
    if (outcome == Outcome::full || outcome == Outcome::ended) {
      partial_ = outcome == Outcome::full ? std::optional(assembler_.partial()) : std::nullopt;
      settle_stream(batch);
    }
    return outcome;
  }

  void settle_stream(Batch& batch) {
    const std::span<Record> records = std::span(batch.records).subspan(settled_records_);
    snapshotter_.observe(records, rereading_.gaps);
    rereader_.observe(records, rereading_.gaps, batch.arena);
    if (!rereading_.gaps.empty()) rereading_.gaps = {};
    settled_records_ = batch.records.size();
    settled_transactions_ = reader_->transactions_read();
    if (!settled_tables_.is_copy_of(ledger_.states())) settled_tables_ = ledger_.states();
    if (!settled_history_.is_copy_of(schema_.history())) settled_history_ = schema_.history();
    moved_ = true;
  }

  void settle_own_work(const Batch& batch) {
    moved_ |= batch.records.size() > settled_records_ || !settled_tables_.is_copy_of(ledger_.states()) ||
              !settled_history_.is_copy_of(schema_.history());
    settled_records_ = batch.records.size();
    settled_history_ = schema_.history();
    settled_tables_ = ledger_.states();
  }

  const Capture& capture_;
  const std::string strategy_;
  const std::unique_ptr<LogReader> reader_;
  TableLedger ledger_;
  SchemaTracker schema_;
  PreparedSearch search_;
  Rereading rereading_;  // Its gaps are those of the records that are not settled.
  Assembler assembler_;
  Rereader rereader_;
  Snapshotter snapshotter_;
  CatchUp catch_up_;
  bool started_ = false;
  std::optional<Error> failure_;

  // What the batch may be handed over with, should the next step fail.
  std::optional<Partial> partial_;
  TableStates settled_tables_;
  Notes settled_history_;
  std::size_t settled_records_ = 0;
  std::uint64_t settled_transactions_ = 0;
  bool moved_ = false;
};

class BinlogSource final : public ChangeSource {
 public:
  BinlogSource(const Capture& capture, Endpoint endpoint, std::size_t snapshot_readers, std::stop_token cancel)
      : capture_(capture),
        endpoint_(std::move(endpoint)),
        snapshot_readers_(snapshot_readers),
        cancel_(std::move(cancel)) {}

  void open(const Position& position) override {
    if (!position.mark) throw Error(ErrorKind::bug, "a source was opened without a mark");
    try {
      server_ = connect_to_best(endpoint_, position.mark, cancel_);
      require_whole_log(*server_);
      server_->require_same_log(*position.mark);
      stream_ = std::make_unique<Stream>(capture_, *server_, position, *position.mark, snapshot_readers_);
      if (!position.mark->server.empty() && position.mark->server != server_->identity()) {
        log::info(R"(pipeline "{}": going on by GTID from another server, {})", capture_.pipeline, server_->identity());
      }
    } catch (const Error& error) {
      throw stopped_at(*position.mark, error, capture_);
    }
  }

  bool poll(Batch& batch, Deadline deadline) override {
    look_around_if_idle();
    return stream_->poll(batch, deadline);
  }

  Mark end() override { return server_->end(); }

  [[nodiscard]] bool reached(const Mark& mark) const override {
    if (stream_->reached(mark)) return true;
    if (mark.server == server_->identity()) return false;
    // What a promoted server has not got of its predecessor's transactions will never come.
    if (!end_as_primary_ && server_->is_replicating() == false) end_as_primary_ = server_->end();
    return end_as_primary_ && stream_->reached(*end_as_primary_);
  }

  // The server purges its log by age, and takes no notice of readers.
  void acknowledge(const HeldMarks& /*held*/) override {}

 private:
  // A server that a failover has left behind is not down, only quiet.
  void look_around_if_idle() {
    const LogReader& reader = stream_->reader();
    if (transactions_ != reader.transactions_read() || reader.in_transaction()) idle_since_ = Clock::now();
    transactions_ = reader.transactions_read();
    if (Clock::now() - idle_since_ < endpoint_.options.read_timeout / 2) return;
    const Mark mark = reader.mark();
    if (mark.server == server_->identity()) require_still_best(endpoint_, mark, cancel_);
    idle_since_ = Clock::now();
  }

  const Capture& capture_;
  const Endpoint endpoint_;
  const std::size_t snapshot_readers_;
  const std::stop_token cancel_;
  std::unique_ptr<BinlogServer> server_;
  std::unique_ptr<Stream> stream_;
  mutable std::optional<Mark> end_as_primary_;
  std::uint64_t transactions_ = 0;
  Deadline idle_since_ = Clock::now();
};

}  // namespace

std::unique_ptr<ChangeSource> make_binlog_source(const Capture& capture, const Endpoint& endpoint,
                                                 std::size_t snapshot_readers, std::stop_token cancel) {
  return std::make_unique<BinlogSource>(capture, endpoint, snapshot_readers, std::move(cancel));
}

Error stopped_at(const Mark& mark, const Error& error, const Capture& capture) {
  if (error.kind() != ErrorKind::data_loss) return error;
  std::vector<std::string> remedies = error.remedies();
  if (remedies.empty()) {
    remedies = {"the changes that follow cannot be recovered from this log",
                "to copy the tables again: " + capture.command("position", "reset"),
                "to skip the gap and accept the loss: " + capture.command("position", "set now")};
  }
  if (contains(error.what(), "purged")) {
    remedies.emplace_back("to prevent it: keep the log longer; `tailrace check` shows for how long it is kept");
  }
  return {error.kind(), fmt::format("stopped at {}: {}", mark.text(), error.what()), remedies};
}

}  // namespace tailrace::mysql
