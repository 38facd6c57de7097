#include "core/sink_runner.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "core/backoff.h"
#include "core/log.h"
#include "core/sink_view.h"
#include "core/table_ledger.h"
#include "core/waypoint.h"
#include "core/windowing.h"

namespace tailrace {
namespace {

constexpr std::uint64_t seq_reservation = 1U << 24U;
constexpr auto request_interval = std::chrono::seconds(1);
// When the source has failed, what came before it may never be read again.
constexpr std::chrono::seconds patience_after_failure{5};

bool is_chunk(const Batch& batch) { return batch.progress && batch.progress->task == Progress::Task::snapshot; }

}  // namespace

std::vector<std::string> SinkOptions::unmatched_patterns(std::span<const TableName> captured) const {
  std::vector<std::string> unmatched;
  if (!tables) return unmatched;
  for (const TablePattern& pattern : tables->patterns()) {
    const auto matches = [&](const TableName& table) { return pattern.matches(table); };
    if (std::ranges::none_of(captured, matches)) unmatched.push_back(pattern.text());
  }
  return unmatched;
}

void grant(const std::vector<SnapshotRequest>& requests, TableStates& tables) {
  for (const SnapshotRequest& request : requests) {
    const TableStates::Entry known = tables.find(request.table);
    TableState state = known ? *known : TableState{.name = request.table};
    // Changes go on until the `t`, unless they are being withheld already.
    const bool is_withheld = state.phase > Phase::requested && !TableLedger::flows(state);
    state.phase = known && !is_withheld ? Phase::requested : Phase::invalid;
    tables.put(std::move(state));
  }
}

void remember(PositionStore& store, const SinkId& id, Checkpoint checkpoint, const Error& error) noexcept {
  try {
    checkpoint.error = error.describe();
    store.save(id, checkpoint);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the store may be what failed, and `error` is reported anyway.
  }
}

SinkRunner::SinkRunner(SinkId id, const SinkOptions& options, Sink& sink, Checkpoint checkpoint, Context context,
                       Relay* relay)
    : id_(std::move(id)),
      options_(options),
      sink_(sink),
      context_(std::move(context)),
      relay_(relay),
      meter_(context_.meter.sink(id_.sink)),
      saved_(std::move(checkpoint)),
      position_(saved_.position),
      subscription_(relay != nullptr ? nullptr : context_.feeds.subscribe(position_)),
      // The clock keeps numbers rising even where the state was thrown away.
      next_seq_(std::max(saved_.seq_limit, static_cast<std::uint64_t>(now_ms()) * 1000)),
      look_for_requests_by_(Clock::now() + request_interval) {}

Ending SinkRunner::run() {
  try {
    Ending ending = Ending::stopped;
    if (open()) ending = relay_ != nullptr ? pump_relay() : pump();
    if (trail_) trail_->finish();
    close();
    return ending;
  } catch (const Companion::Refusal&) {
    close();
    throw;
  } catch (...) {
    const Error error = Error::current();
    if (Trailing* const trailing = sink_.trailing()) trailing->fail();
    close();
    if (error.kind() != ErrorKind::transient || !sink_.keeps_position()) remember(context_.store, id_, saved_, error);
    throw error.within(id_.text());
  }
}

bool SinkRunner::open() {
  const std::string receipt = saved_.receipt;
  sink_.read_again = [this](const TableName& table) { context_.store.request_snapshot(id_, {table}); };
  if (!use_sink([&] { saved_.receipt = sink_.open(saved_); })) return false;
  if (saved_.receipt != receipt) save();
  if (Trailing* const trailing = sink_.trailing()) {
    trail_.emplace(*trailing, meter_, options_.checkpoint_interval, saved_.receipt,
                   [this](const Trailing::Standing& standing, const std::vector<SnapshotRequest>& granted) {
                     saved_.position = standing.cut.position;
                     saved_.receipt = standing.receipt;
                     save(granted);
                     if (saved_.position.mark) context_.feeds.acknowledge(id_.sink, *saved_.position.mark);
                   });
  }
  meter_.set_open(true);
  return true;
}

void SinkRunner::close() noexcept {
  meter_.set_open(false);
  subscription_.reset();
  sink_.abandon();
}

bool SinkRunner::await_room() {
  if (!trail_) return true;
  trail_->follow();
  return trail_->await(Trailing::Goal::room, context_.mode.stop);
}

bool SinkRunner::await_drained(std::optional<Duration> patience) {
  if (!trail_) return true;
  const bool is_drained = trail_->await(Trailing::Goal::drained, context_.mode.stop, patience);
  trail_->store();
  return is_drained;
}

Ring::Taken SinkRunner::take() {
  const bool can_commit = gathered_.empty() && position_.at_boundary();
  if (can_commit && has_unseen_ && sink_.keeps_position()) {
    Ring::Taken taken = subscription_->take(Clock::now());
    // What arrives during one commit shares the next.
    if (!taken.batch) commit_to_sink();
    return taken;
  }
  const Deadline deadline = can_commit ? std::min(commit_by_, look_for_requests_by_) : deliver_by_;
  // A reader's acknowledgements come at any time.
  return subscription_->take(std::min(deadline, Clock::now() + (trail_ ? Duration(100) : request_interval)));
}

Ending SinkRunner::pump() {
  while (await_room()) {
    Ring::Taken taken = take();
    if (!taken.batch && !taken.error && !has_unseen_ && gathered_.empty()) meter_.trouble.works();
    if (taken.batch) gather(std::move(taken.batch));
    complete_ms_ = std::max(complete_ms_, taken.complete_ms);

    if ((taken.evicted || taken.ending || is_delivery_due()) && !deliver()) return Ending::stopped;
    if (taken.ending) {
      if (const std::optional<Ending> ending = end(taken)) return *ending;
      continue;
    }
    if (taken.evicted) {
      log::info("{} is behind the other sinks, and reads on its own until it has caught up", id_.text());
      subscription_ = context_.feeds.subscribe(position_);
    }
    if (gathered_.empty() && position_.at_boundary()) look_after_position();
  }
  return Ending::stopped;
}

std::optional<Ending> SinkRunner::end(const Ring::Taken& taken) {
  if (position_.at_boundary() && commit_by_ != Deadline::max()) {
    saved_.seq_limit = next_seq_;
    commit();
  }
  if (taken.error) {
    std::ignore = await_drained(patience_after_failure);
    throw Error(*taken.error);
  }
  if (taken.ending != Ending::finished) return taken.ending;
  if (grant_requests()) return std::nullopt;
  if (!await_drained()) return Ending::stopped;
  admit_companion();
  publish_run();
  return Ending::finished;
}

bool SinkRunner::is_delivery_due() const {
  const bool full = records_.size() >= options_.batch_events || gathered_bytes_ >= options_.batch_bytes;
  return full || records_.empty() || Clock::now() >= deliver_by_;
}

Ending SinkRunner::pump_relay() {
  for (BatchPool pool;;) {
    const std::shared_ptr<Batch> batch = pool.take();
    bool has_more = false;
    use_store([&] { has_more = relay_->next(*batch); });
    gather(batch);
    if (!await_room() || !deliver()) return Ending::stopped;
    if (!position_.at_boundary()) continue;
    const bool ends = !has_more || context_.mode.stop.stop_requested();
    if (ends || (Clock::now() >= commit_by_ && sink_.is_ready_to_commit())) commit();
    if (ends) return !has_more && await_drained() ? Ending::finished : Ending::stopped;
  }
}

void SinkRunner::gather(BatchPtr batch) {
  if (is_chunk(*batch)) pass(Waypoint::chunk_read);
  if (gathered_.empty()) deliver_by_ = Clock::now() + options_.batch_delay;
  if (options_.tables) {
    const SinkView view(*batch, *options_.tables, options_.snapshot, records_);
    if (view.own) kept_.push_back(view.own);
    // Stored at once, since the position may pass the rename before the request is granted.
    if (!view.to_read.empty()) use_store([&] { context_.store.request_snapshot(id_, view.to_read); });
  } else {
    records_.insert(records_.end(), batch->records.begin(), batch->records.end());
  }
  gathered_bytes_ += batch->bytes();
  gathered_.push_back(std::move(batch));
}

bool SinkRunner::deliver() {
  if (gathered_.empty()) return true;
  for (std::span<const Record> rest = records_; !rest.empty();) {
    const std::span<const Record> piece = rest.first(std::min(rest.size(), options_.batch_events));
    const bool written = use_sink([&] {
      if (next_seq_ + piece.size() > saved_.seq_limit) {
        saved_.seq_limit = next_seq_ + piece.size() + seq_reservation;
        save();
      }
      sink_.write(piece, std::exchange(next_seq_, next_seq_ + piece.size()));
    });
    if (!written) return false;
    pass(Waypoint::written);
    has_unseen_ = true;
    meter_.count(piece);
    rest = rest.subspan(piece.size());
  }
  if (gathered_.back()->end.at_boundary() && !use_sink([&] { sink_.between_transactions(); })) return false;
  for (const BatchPtr& batch : gathered_) {
    if (is_chunk(*batch)) pass(Waypoint::chunk_written);
    const std::optional<Progress>& progress = batch->progress;
    if (progress && context_.on_progress) context_.on_progress(id_, *progress);
  }
  position_ = gathered_.back()->end;
  source_ms_ = gathered_.back()->source_ms;
  note_delivery();
  if (Windowing* const windowing = sink_.windowing(); windowing != nullptr && position_.at_boundary())
    windowing->stand_at(position_);
  commit_by_ = std::min(commit_by_, Clock::now() + options_.checkpoint_interval);
  gathered_.clear();
  kept_.clear();
  records_.clear();
  gathered_bytes_ = 0;
  deliver_by_ = Deadline::max();
  return true;
}

void SinkRunner::note_delivery() {
  if (trail_) {
    if (position_.at_boundary()) trail_->cut(position_, source_ms_);
  } else if (!sink_.keeps_position() || !has_unseen_) {
    if (!sink_.keeps_position()) meter_.trouble.works();
    meter_.stands_at(position_, source_ms_);
  }
  // A sink whose commits fail writes the same events again and again.
  if (!trail_ && !records_.empty() && !meter_.trouble.read().error) meter_.moves();
}

bool SinkRunner::grant_requests() {
  std::vector<SnapshotRequest> requests;
  use_store([&] { requests = context_.store.snapshot_requests(id_); });
  if (trail_) trail_->omit_granted(requests);
  if (requests.empty() || !sink_.is_ready_to_commit()) return false;
  grant(requests, position_.tables);
  commit(requests);
  subscription_ = context_.feeds.subscribe(position_);
  return true;
}

void SinkRunner::admit_companion() {
  if (context_.companion == nullptr) return;
  const TableStates before = position_.tables;
  context_.companion->visit(id_.sink, position_, [this](BatchPtr batch) {
    gather(std::move(batch));
    if (!deliver()) return false;
    commit();
    return true;
  });
  // The old feed's batches would bring the old drift back.
  if (!position_.tables.is_copy_of(before)) subscription_ = context_.feeds.subscribe(position_);
}

void SinkRunner::look_after_position() {
  const Deadline now = Clock::now();
  if (now >= look_for_requests_by_) {
    look_for_requests_by_ = now + request_interval;
    if (grant_requests()) return;
    admit_companion();
  }
  if (now >= commit_by_) {
    commit_by_ = now + options_.checkpoint_interval;
    if (sink_.is_ready_to_commit()) commit();
  }
  publish_period();
  if (auto shared = context_.feeds.rejoin(*subscription_, position_)) subscription_ = std::move(shared);
}

void SinkRunner::publish_period() {
  Windowing* const windowing = sink_.windowing();
  if (windowing == nullptr || !options_.windows || context_.mode.once) return;
  const std::int64_t delay = options_.windows->cut_delay.count();
  const std::int64_t complete_ms = complete_ms_ - delay;
  while (windowing->period_end() <= complete_ms && !context_.mode.stop.stop_requested()) {
    // A table that waits to be read may be incomplete.
    if (!grant_requests() && commit_by_ != Deadline::max()) commit();
    if (!windowing->publish_period(complete_ms)) break;
    commit();
  }
  context_.feeds.await(id_.sink, windowing->period_end() + delay);
}

void SinkRunner::publish_run() {
  Windowing* const windowing = sink_.windowing();
  if (windowing == nullptr || !context_.mode.publishes) return;
  windowing->publish(context_.mode.until_ms);
  commit();
}

void SinkRunner::commit_to_sink() {
  Checkpoint next = saved_;
  next.position = position_;
  require_lease();
  pass(Waypoint::acknowledging);
  next.receipt = sink_.commit(next);
  pass(Waypoint::acknowledged);
  saved_ = std::move(next);
  has_unseen_ = false;
  meter_.trouble.works();
  meter_.stands_at(position_, source_ms_);
}

void SinkRunner::commit(const std::vector<SnapshotRequest>& granted) {
  if (trail_) {
    if (!granted.empty()) trail_->cut(position_, source_ms_, granted);
    has_unseen_ = false;
    commit_by_ = Deadline::max();
    return;
  }
  commit_to_sink();
  save(granted);
  sink_.committed();
  commit_by_ = Deadline::max();
  if (position_.mark) context_.feeds.acknowledge(id_.sink, *position_.mark);
  pass(Waypoint::released);
}

void SinkRunner::save(const std::vector<SnapshotRequest>& granted) {
  saved_.saved_ms = now_ms();
  pass(Waypoint::saving);
  use_store([&] { context_.store.save(id_, saved_, granted); });
  pass(saved_.position.tables.snapshot_pending() ? Waypoint::chunk_saved : Waypoint::saved);
}

void SinkRunner::use_store(const std::function<void()>& use) const {
  if (!Backoff(id_.text(), context_.mode.patience, context_.mode.stop, &meter_.trouble).attempt(use)) {
    throw Error(ErrorKind::transient, "stopped while the position store was failing");
  }
}

bool SinkRunner::use_sink(const std::function<void()>& use) const {
  const auto use_as_holder = [&] {
    require_lease();
    use();
  };
  if (!sink_.keeps_position())
    return Backoff(id_.text(), context_.mode.patience, context_.mode.stop, &meter_.trouble).attempt(use_as_holder);
  use_as_holder();
  return true;
}

void SinkRunner::require_lease() const {
  use_store([&] { context_.lease.require(); });
}

}  // namespace tailrace
