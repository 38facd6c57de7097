#include <atomic>
#include <map>
#include <thread>

#include "core/log.h"
#include "core/pipeline.h"
#include "core/thread.h"
#include "engine/wiring.h"

namespace tailrace {
namespace {

// How the sinks of one run have fared. Thread-safe.
class Outcomes {
 public:
  explicit Outcomes(std::size_t sinks) : healthy_(sinks) {}

  void failed(const Error& error, std::size_t sinks) {
    const std::scoped_lock lock(mutex_);
    healthy_ -= sinks;
    // The first is thrown in the end, but that may be long from now.
    const char* const sequel =
        healthy_ > 0 ? "\n  the other sinks go on; this one resumes when tailrace is started again" : "";
    if (first_ || healthy_ > 0) log::write(Severity::error, error.describe() + sequel);
    if (!first_) first_ = error;
  }

  void throw_first() {
    const std::scoped_lock lock(mutex_);
    if (first_) throw Error(*first_);
  }

 private:
  std::mutex mutex_;
  std::size_t healthy_;
  std::optional<Error> first_;
};

Pipeline::Parts parts_of(const PipelineSettings& pipeline, const std::map<SinkId, Engine::Callback>& callbacks) {
  Pipeline::Parts parts{.name = pipeline.name(), .strategy = make_strategy(pipeline), .start = pipeline.start};
  for (const SinkSettings& sink : pipeline.sinks) {
    const SinkId id{pipeline.name(), sink.options.name};
    const auto found = callbacks.find(id);
    const Engine::Callback callback = found == callbacks.end() ? nullptr : found->second;
    if (sink.type == SinkType::callback && !callback) {
      throw Error(ErrorKind::unfit, id.text() + " has no callback",
                  {"a program that embeds tailrace gives it one with Engine::on(); otherwise use another `type`"});
    }
    parts.outlets.push_back({sink.options, make_sink(sink, pipeline.name(), parts.strategy->name(), callback)});
  }
  return parts;
}

}  // namespace

void Engine::run(const std::stop_token& stop, const RunOptions& options) {
  const std::vector<PipelineSettings>& settings = state_->settings->pipelines;
  std::vector<Pipeline::Parts> parts;
  std::size_t sinks = 0;
  for (const PipelineSettings& pipeline : settings) {
    sinks += parts.emplace_back(parts_of(pipeline, state_->callbacks)).outlets.size();
    parts.back().install = options.install;
  }
  const std::unique_ptr<PositionStore> store = make_store(*state_->settings, true);
  std::vector<std::unique_ptr<Lease>> leases;
  leases.reserve(settings.size());
  for (const PipelineSettings& pipeline : settings) leases.push_back(store->lease(pipeline.name()));

  std::stop_source finish;
  const std::stop_callback on_stop(stop, [&] { finish.request_stop(); });
  RunMode mode{.once = options.once, .stop = finish.get_token()};
  if (options.once && !options.timeout) mode.patience = Backoff::one_shot_patience;
  std::mutex progress_mutex;
  const ProgressHandler on_progress = [&](const SinkId& id, const Progress& progress) {
    const std::scoped_lock lock(progress_mutex);
    if (state_->on_progress) state_->on_progress(id.pipeline, id.sink, progress);
  };

  Outcomes outcomes(sinks);
  std::atomic<bool> unfinished = false;
  const auto run_pipeline = [&](std::size_t index) {
    try {
      Pipeline pipeline(std::move(parts[index]), *store, mode);
      const auto on_failure = [&](const Error& error) { outcomes.failed(error, 1); };
      if (!pipeline.prepare() || pipeline.run(on_progress, on_failure) != Ending::finished) unfinished = true;
    } catch (...) {
      const Error error = Error::current();
      outcomes.failed(error, settings[index].sinks.size());
      // Whoever starts a config that cannot work should learn so from the exit code, now.
      if (error.kind() == ErrorKind::unfit && !options.once) finish.request_stop();
    }
  };
  std::jthread timer;
  if (options.timeout) {
    timer = start_thread("tailrace-timer", [&, timeout = *options.timeout] {
      if (sleep_for(timeout, finish.get_token())) finish.request_stop();
    });
  }
  std::vector<std::jthread> threads;
  threads.reserve(settings.size());
  for (std::size_t i = 0; i < settings.size(); ++i)
    threads.push_back(start_thread("tailrace", [&, i] { run_pipeline(i); }));
  threads.clear();
  finish.request_stop();

  outcomes.throw_first();
  if (!options.once || !unfinished) return;
  if (stop.stop_requested() || !options.timeout) {
    log::warn("stopped before everything was delivered; the next run goes on from the saved position");
    return;
  }
  throw Error(ErrorKind::transient, fmt::format("not done within {}", format_duration(*options.timeout)),
              {"the next run goes on from the saved position"});
}

}  // namespace tailrace
