// The commands that change the sources: install and uninstall.

#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/pipeline.h"
#include "engine/wiring.h"
#include "watermark/handover_state.h"

namespace tailrace {
namespace {

// `strategy` may have been changed since it was installed. But another config may have a pipeline of the same name.
std::set<std::string> own_strategies(const PipelineSettings& pipeline, PositionStore& store) {
  std::set<std::string> own = unsettled_strategies(store, pipeline.name());
  own.insert(pipeline.strategy);
  for (const Claim& claim : store.claims()) {
    if (claim.pipeline == pipeline.name()) own.insert(claim.strategy);
  }
  return own;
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
  for (PipelineSettings pipeline : settings.pipelines) {
    std::vector<std::string>& statements = done.emplace_back(PerPipeline<std::string>{pipeline.name(), {}}).items;
    const std::set<std::string> own = own_strategies(pipeline, *store);
    // These keep something in a source.
    for (const char* strategy : {"log", "trigger"}) {
      pipeline.strategy = strategy;
      if (pipeline.strategy == "log" && pipeline.source.postgres() == nullptr) continue;
      with_retries(pipeline, [&] {
        if (own.contains(strategy)) {
          std::ranges::move(make_strategy(pipeline, *store)->uninstall(dry_run), std::back_inserter(statements));
        } else if (!make_strategy(pipeline, *store)->uninstall(true).empty()) {
          log::warn(
              "{0}: what the {1} strategy has installed under that name stays, since this state has not used it\n"
              "  unless another config needs it, set strategy = \"{1}\" and uninstall again",
              subject_of(pipeline), strategy);
        }
      });
    }
    if (!dry_run) store->claim(pipeline.name(), {});
  }
  return done;
}

}  // namespace tailrace
