#include "tailrace/engine.h"

#include <algorithm>

#include "core/pipeline.h"
#include "engine/wiring.h"

namespace tailrace {

Engine::Engine(Config config) : state_(std::make_unique<State>(State{.settings = std::move(config.settings_)})) {}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

void Engine::on(std::string_view pipeline, std::string_view sink, Callback callback) {
  const SinkId id{std::string(pipeline), std::string(sink)};
  const auto is_it = [&](const SinkSettings& s) { return s.options.name == sink && s.type == SinkType::callback; };
  const auto has_it = [&](const PipelineSettings& p) {
    return p.name() == pipeline && std::ranges::any_of(p.sinks, is_it);
  };
  if (std::ranges::none_of(state_->settings->pipelines, has_it)) {
    throw Error(ErrorKind::unfit, id.text() + " is not a callback sink in the config",
                {R"(add a [[pipeline.sink]] of that name with type = "callback")"});
  }
  state_->callbacks[id] = std::move(callback);
}

void Engine::on_progress(ProgressCallback callback) { state_->on_progress = std::move(callback); }

std::vector<PerPipeline<std::string>> Engine::install(bool dry_run) const {
  std::vector<PerPipeline<std::string>> done;
  for (const PipelineSettings& pipeline : state_->settings->pipelines) {
    with_retries(pipeline, [&] {
      const std::unique_ptr<Strategy> strategy = make_strategy(pipeline);
      require_fit(subject_of(pipeline), strategy->check(Occasion::first_run, {}));
      done.push_back({pipeline.name(), strategy->install(dry_run)});
    });
  }
  return done;
}

std::vector<PerPipeline<std::string>> Engine::uninstall(bool dry_run) const {
  std::vector<PerPipeline<std::string>> done;
  for (const PipelineSettings& pipeline : state_->settings->pipelines) {
    with_retries(pipeline, [&] { done.push_back({pipeline.name(), make_strategy(pipeline)->uninstall(dry_run)}); });
  }
  return done;
}

}  // namespace tailrace
