#include "engine/crew.h"

#include <algorithm>
#include <tuple>

#include "core/log.h"
#include "core/routine.h"
#include "engine/server_config.h"

namespace tailrace {
namespace {

using Stage = server::PipelineOverview::State;

// A new pipeline may want the files of one that is on its way out.
constexpr std::chrono::seconds patience_with_retired{5};
constexpr Duration store_interval{500};
// Nothing tells when a sink has opened.
constexpr Duration round_interval{100};

}  // namespace

Crew::Crew(const Settings& settings, Orders orders)
    : orders_(std::move(orders)),
      first_(settings),
      is_clustered_(settings.cluster && !orders_.mode.once),
      settings_(&settings) {}

void Crew::wake() { woken_.notify_all(); }

bool Crew::reaches_store() const {
  const Deadline answered = store_answered_;
  return answered != Deadline() &&
         (!is_clustered_ || !first_.cluster || Clock::now() - answered < first_.cluster->session_timeout);
}

bool Crew::open_store() {
  return Backoff("the state", orders_.patience_with_store, stop_.get_token()).attempt([&] {
    first_leases_.clear();
    store_ = make_store(first_, true);
    if (first_.cluster && is_clustered_) {
      // Nodes are one cluster by sharing their state.
      auto member = std::make_unique<cluster::Member>(*first_.cluster, store_->identity(), [this] { wake(); });
      const std::scoped_lock lock(mutex_);
      member_ = std::move(member);
      return;
    }
    for (const PipelineSettings& pipeline : first_.pipelines)
      first_leases_[pipeline.name()] = store_->lease(pipeline.name());
  });
}

bool Crew::run() {
  const std::stop_callback on_stop(orders_.mode.stop, [this] {
    stop_.request_stop();
    wake();
  });
  const Deadline end = orders_.timeout ? Clock::now() + *orders_.timeout : Deadline::max();
  if (!open_store()) return false;
  store_answered_ = Clock::now();
  std::optional<Routine> asks_store;
  if (is_clustered_) {
    asks_store.emplace(store_interval, [this] {
      std::ignore = store_->identity();
      store_answered_ = Clock::now();
    });
  }
  std::unique_lock lock(mutex_);
  for (;; woken_.wait_until(lock, Clock::now() + round_interval)) {
    if (Clock::now() >= end) stop_.request_stop();
    const std::set<std::string> names = wanted();
    for (auto& [name, post] : posts_) {
      if (!names.contains(name)) retire(post);
      if (!post.ending && post.retired && Clock::now() - *post.retired > patience_with_retired &&
          !std::exchange(post.is_slow, true))
        log::warn("{} has yet to stop: it waits for a sink's target or for the state to answer",
                  subject_of(*post.pipeline));
      if (stop_.stop_requested() && post.stop.request_stop() && !post.ending) post.board->state = Stage::stopping;
    }
    std::erase_if(posts_, [](const auto& post) { return post.second.retired && post.second.ending; });
    const bool has_waiting = !stop_.stop_requested() && start_missing(names);
    first_leases_.clear();
    if (member_) report_to_cluster();
    const bool has_working = std::ranges::any_of(posts_, [](const auto& post) { return !post.second.ending; });
    if (!has_working && !has_waiting && (!is_clustered_ || stop_.stop_requested())) break;
  }
  return conclude(Clock::now() >= end);
}

bool Crew::conclude(bool has_timed_out) const {
  if (!failures_.empty()) throw Error(failures_.front().second);
  if (has_timed_out && member_ && !member_->view().has_joined) {
    throw Error(ErrorKind::transient, "the node has not joined its cluster by the time-out",
                {"see that the servers of `zookeeper` under [cluster] answer"});
  }
  return !posts_.empty() &&
         std::ranges::all_of(posts_, [](const auto& post) { return post.second.ending == Ending::finished; });
}

std::set<std::string> Crew::wanted() const {
  const std::set<std::string> assigned = member_ ? member_->view().assigned : std::set<std::string>();
  std::set<std::string> names;
  for (const PipelineSettings& pipeline : settings_->pipelines) {
    if (!is_clustered_ || assigned.contains(pipeline.name())) names.insert(pipeline.name());
  }
  return names;
}

void Crew::retire(Post& post) {
  if (post.retired) return;
  post.retired = Clock::now();
  std::erase_if(failures_, [&](const auto& failure) { return failure.first == post.pipeline->name(); });
  if (post.ending) return;
  log::info("{} stops{}", subject_of(*post.pipeline), is_clustered_ ? " on this node" : "");
  post.board->state = Stage::stopping;
  post.stop.request_stop();
}

bool Crew::start_missing(const std::set<std::string>& names) {
  const bool has_to_wait = !is_clustered_ && std::ranges::any_of(posts_, [](const auto& post) {
    return post.second.retired > Clock::now() - patience_with_retired;
  });
  bool has_waiting = false;
  for (const PipelineSettings& pipeline : settings_->pipelines) {
    const auto post = posts_.find(pipeline.name());
    if (!names.contains(pipeline.name()) || (post != posts_.end() && !post->second.retired)) continue;
    if (has_to_wait || post != posts_.end()) {
      has_waiting = true;
    } else {
      start(pipeline);
    }
  }
  return has_waiting;
}

void Crew::start(const PipelineSettings& pipeline) {
  Post& post = posts_[pipeline.name()];
  post.pipeline = &pipeline;
  post.board = std::make_shared<Board>(pipeline, settings_->http.has_value());
  Job job{
      *settings_,      pipeline,   orders_.callbacks,   orders_.mode,
      orders_.install, post.board, orders_.on_progress, [this, &post](const Error& error) { fail(post, error, 1); }};
  job.mode.stop = post.stop.get_token();
  post.thread = start_thread("tailrace", [this, &post, job, is_original = settings_ == &first_,
                                          lease = std::move(first_leases_[pipeline.name()])]() mutable {
    const Ending ending = work(job, post, std::move(lease), is_original);
    const std::scoped_lock lock(mutex_);
    post.ending = ending;
    post.board->state = Stage::ended;
    wake();
  });
}

Ending Crew::work(const Job& job, Post& post, std::shared_ptr<Lease> lease, bool is_original) {
  try {
    if (!is_clustered_) return work_alone(job, *store_, std::move(lease));
    work_in_cluster(job, [&] { member_->confirm(job.pipeline.name()); });
    return Ending::stopped;
  } catch (...) {
    const Error error = Error::current();
    job.board->meter.source.stops(error);
    fail(post, error, job.pipeline.sinks.size());
    // Whoever starts a config that cannot work should learn so from the exit code, now.
    if (error.kind() == ErrorKind::unfit && !job.mode.once && is_original) stop_.request_stop();
    return Ending::failed;
  }
}

void Crew::fail(Post& post, const Error& error, std::size_t sinks) {
  const std::scoped_lock lock(mutex_);
  post.failed_sinks += sinks;
  const bool has_healthy = std::ranges::any_of(
      posts_, [](const auto& other) { return other.second.failed_sinks < other.second.pipeline->sinks.size(); });
  // The first is thrown in the end, but that may be long from now.
  const char* const sequel =
      "\n  the other sinks go on; this one resumes at a SIGHUP, or when tailrace is started again";
  if (!failures_.empty() || has_healthy || post.retired)
    log::write(Severity::error, error.describe() + (has_healthy && !post.retired ? sequel : ""));
  if (!post.retired) failures_.emplace_back(post.pipeline->name(), error);
}

void Crew::report_to_cluster() {
  cluster::Member::Pipelines pipelines;
  for (const auto& [name, post] : posts_) pipelines[name].is_running = !post.ending;
  for (const PipelineSettings& pipeline : settings_->pipelines) {
    cluster::Member::Pipeline& entry = pipelines[pipeline.name()];
    entry.is_offered = !stop_.stop_requested() && reaches_store();
    const auto post = posts_.find(pipeline.name());
    for (const SinkSettings& sink : pipeline.sinks) {
      if (!sink.canal || !entry.is_offered || !first_.cluster) continue;
      entry.posts.push_back({sink.canal->destination, canal_address(*sink.canal, *first_.cluster),
                             post != posts_.end() && post->second.board->meter.sink(sink.options.name).read().is_open});
    }
  }
  member_->report(std::move(pipelines));
}

void Crew::follow(const Settings& settings) {
  const std::scoped_lock lock(mutex_);
  settings_ = &settings;
  refusal_.reset();
  for (auto& [name, post] : posts_) {
    const PipelineSettings* const next = settings.find(name);
    if (next == nullptr || next->fingerprint != post.pipeline->fingerprint || post.board->has_failed()) retire(post);
  }
  wake();
}

void Crew::note_refusal(const Error& error) {
  const std::scoped_lock lock(mutex_);
  refusal_ = error;
}

server::Overview Crew::overview() {
  std::unique_lock lock(mutex_);
  server::Overview overview{.started_ms = started_ms_, .refused_reload = refusal_};
  cluster::Member::View view = member_ ? member_->view() : cluster::Member::View();
  const Settings& settings = *settings_;
  std::map<std::string, std::shared_ptr<Board>> boards;
  for (const auto& [name, post] : posts_) boards[name] = post.board;
  lock.unlock();

  overview.reaches_store = reaches_store();
  const Deadline answered = store_answered_;
  if (!overview.reaches_store || (is_clustered_ && !view.has_joined)) {
    const Deadline since = overview.reaches_store ? started_ : std::max(started_, answered);
    overview.held_up = std::chrono::duration_cast<Duration>(Clock::now() - since);
  }
  if (first_.cluster && is_clustered_) {
    overview.cluster = {first_.cluster->node, view.has_joined, std::nullopt, view.nodes};
    if (answered != Deadline()) overview.cluster->is_connected = view.is_connected;
  }
  for (const PipelineSettings& pipeline : settings.pipelines) {
    const std::shared_ptr<Board>& board = boards[pipeline.name()];
    server::PipelineOverview& shown =
        overview.pipelines.emplace_back(board ? board->overview() : overview_on_standby(pipeline));
    if (!board || shown.is_here()) shown.node = view.owners[pipeline.name()];
    if (!board && !is_clustered_) shown.state = Stage::starting;
  }
  return overview;
}

}  // namespace tailrace
