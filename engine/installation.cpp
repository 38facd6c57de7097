// The commands that change the sources: install and uninstall.

#include <algorithm>

#include "core/log.h"
#include "core/pipeline.h"
#include "engine/handover.h"
#include "engine/wiring.h"

namespace tailrace {
namespace {

// `strategy` may have been changed since it was installed. But another config may have a pipeline of the same name.
std::vector<std::string> uninstall_by(const std::string& strategy, const PipelineSettings& pipeline,
                                      PositionStore& store, bool dry_run) {
  PipelineSettings installed = pipeline;
  installed.strategy = strategy;
  const std::unique_ptr<Strategy> owner = make_strategy(installed, store);
  if (strategy == pipeline.strategy) return owner->uninstall(dry_run);
  if (owner->uninstall(true).empty()) return {};
  if (former_strategies(pipeline, store).contains(strategy)) return owner->uninstall(dry_run);
  log::warn(
      "{0}: what the {1} strategy has installed under that name stays, since this state has no record of it\n"
      "  unless another config needs it, set strategy = \"{1}\" and uninstall again",
      subject_of(pipeline), strategy);
  return {};
}

}  // namespace

std::vector<PerPipeline<std::string>> Engine::install(bool dry_run) const {
  const Settings& settings = *state_->settings;
  const std::unique_ptr<PositionStore> store = make_store(settings, !dry_run);
  // One that is refused leaves every source as it was.
  for (const PipelineSettings& pipeline : settings.pipelines) {
    with_retries(pipeline, [&] {
      require_fit(subject_of(pipeline), make_strategy(pipeline, *store)->check(Occasion::first_run, {}));
      make_guard(settings, pipeline, *store, {})->admit(Guard::Purpose::plan);
    });
  }
  std::vector<PerPipeline<std::string>> done;
  for (const PipelineSettings& pipeline : settings.pipelines) {
    with_retries(pipeline, [&] {
      std::vector<std::string> statements = make_strategy(pipeline, *store)->install(dry_run);
      if (!dry_run) make_guard(settings, pipeline, *store, {})->admit(Guard::Purpose::install);
      done.push_back({pipeline.name(), std::move(statements)});
    });
  }
  return done;
}

std::vector<PerPipeline<std::string>> Engine::uninstall(bool dry_run) const {
  const Settings& settings = *state_->settings;
  const std::unique_ptr<PositionStore> store = make_store(settings, false);
  std::vector<std::unique_ptr<Lease>> leases;
  for (const PipelineSettings& pipeline : settings.pipelines) {
    if (!dry_run) leases.push_back(store->lease(pipeline.name()));
  }
  std::vector<PerPipeline<std::string>> done;
  for (const PipelineSettings& pipeline : settings.pipelines) {
    std::vector<std::string>& statements = done.emplace_back(PerPipeline<std::string>{pipeline.name(), {}}).items;
    // These keep something in a source.
    for (const std::string strategy : {"log", "trigger"}) {
      if (strategy == "log" && pipeline.source.postgres() == nullptr) continue;
      with_retries(pipeline, [&] {
        std::ranges::move(uninstall_by(strategy, pipeline, *store, dry_run), std::back_inserter(statements));
      });
    }
    if (!dry_run) store->claim(pipeline.name(), {});
  }
  return done;
}

}  // namespace tailrace
