// The command that moves pipelines to another strategy: its checks and the order of its steps. Each step can be
// repeated, and what is left to do is read from the store, so it may be killed at any point.

#include "engine/handover.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <set>

#include "core/log.h"
#include "core/pipeline.h"
#include "core/text.h"
#include "core/waypoint.h"
#include "engine/crossing.h"
#include "engine/wiring.h"
#include "sql/locks.h"
#include "watermark/handover_state.h"

namespace tailrace {
namespace {

std::set<std::string> strategies_with_sinks(const PipelineSettings& pipeline, PositionStore& store) {
  std::set<std::string> strategies;
  for (const SinkId& id : store.sinks()) {
    const std::optional<Checkpoint> checkpoint = id.pipeline == pipeline.name() ? store.peek(id) : std::nullopt;
    if (checkpoint && checkpoint->position.mark) strategies.insert(checkpoint->position.strategy);
  }
  return strategies;
}

// The changes before the cut may need a rule for a column that has been renamed or dropped since.
PipelineSettings with_former_columns(const PipelineSettings& pipeline, PositionStore& store) {
  PipelineSettings lenient = pipeline;
  for (const auto& [id, checkpoint] : checkpoints_of(pipeline, store)) {
    for (const TableStates::Entry& table : checkpoint.position.tables.entries()) {
      for (const std::string& column : table->withheld) lenient.capture.columns.remember(table->name, column);
      for (const MaskedColumn& masked : table->masks) lenient.capture.columns.remember(masked.table, masked.name);
    }
  }
  return lenient;
}

// The last try may have been killed.
void alter_source(const std::function<void()>& change) {
  try {
    change();
  } catch (const Error& error) {
    if (!sql::is_done_already(error)) throw;
    throw Error(ErrorKind::transient, error.what());
  }
}

void remove_objects(const PipelineSettings& pipeline, PositionStore& store, const std::string& strategy) {
  const std::unique_ptr<Strategy> former = make_strategy(as_it_was(pipeline, store, strategy), store);
  try {
    alter_source([&] { former->uninstall(false); });
  } catch (const Error& error) {
    std::vector<std::string> remedies = {
        fmt::format(
            "the pipeline can run by the {} strategy all the same, but until they are gone the source's disk fills",
            pipeline.strategy),
        fmt::format("to try again: tailrace handover {}", pipeline.capture.config)};
    if (error.kind() == ErrorKind::unfit)
      remedies.push_back("if the account may not, first have a DBA run: " + join(former->uninstall(true), " "));
    throw Error(error.kind(),
                fmt::format("the {} strategy's objects are still in the source: {}", strategy, error.what()), remedies);
  }
}

// One pipeline's, under its lease.
class Handover {
 public:
  Handover(const Settings& settings, const PipelineSettings& pipeline, PositionStore& store, Duration patience)
      : settings_(settings),
        pipeline_(pipeline),
        store_(store),
        patience_(patience),
        lease_(store.lease(pipeline.name())),
        former_(former_strategies(pipeline, store)) {
    // This also tells the guard that they are on their way out.
    for (const std::string& strategy : former_) set_unsettled(store, pipeline.name(), strategy, true);
  }

  // Changes nothing in the source.
  void check() const {
    for (const SinkSettings& sink : pipeline_.sinks) retry([&] { catch_up_with_target(sink); });
    retry([&] {
      const std::unique_ptr<Strategy> next = make_strategy(with_former_columns(pipeline_, store_), store_);
      require_fit(subject_of(pipeline_), next->check(Occasion::later_run, {}));
      make_guard(settings_, pipeline_, store_, {})->admit(Guard::Purpose::plan);
      for (const auto& [id, checkpoint] : checkpoints_of(pipeline_, store_)) require_backlog(id, checkpoint.position);
    });
  }

  std::vector<std::string> run() {
    set_unsettled(store_, pipeline_.name(), pipeline_.strategy, true);
    pass(Waypoint::handover_checked);
    bool is_installed = false;
    const auto install = [&] {
      if (std::exchange(is_installed, true)) return;
      retry([&] { alter_source([&] { make_strategy(pipeline_, store_)->install(false); }); });
      pass(Waypoint::handover_installed);
    };
    for (const std::string& strategy : strategies_with_sinks(pipeline_, store_)) {
      if (strategy == pipeline_.strategy) continue;
      warn_of_limits(strategy);
      cross_over(
          pipeline_, store_, strategy, [this](const std::function<void()>& operation) { retry(operation); }, install);
    }
    install();
    std::vector<std::string> report = {fmt::format("handed over from the {} to the {} strategy",
                                                   join_each(former_, " and the ", std::identity()),
                                                   pipeline_.strategy)};
    for (auto& [id, checkpoint] : checkpoints_of(pipeline_, store_)) {
      // One that was reset has no mark to move.
      if (std::exchange(checkpoint.position.strategy, pipeline_.strategy) != pipeline_.strategy)
        store_.save(id, checkpoint);
      if (const std::uint64_t events = relayed_events(checkpoint.position); events > 0) {
        report.push_back(fmt::format(R"(sink "{}" gets {} from before the cut when it next runs)", id.sink,
                                     counted(events, "event")));
      }
    }
    retry([&] { make_guard(settings_, pipeline_, store_, {})->admit(Guard::Purpose::install); });
    pass(Waypoint::handover_claimed);
    retry([&] { clear_after_handover(pipeline_, store_); });
    return report;
  }

  [[nodiscard]] const std::string& name() const { return pipeline_.name(); }

 private:
  void retry(const std::function<void()>& operation) const { with_retries(pipeline_, operation, patience_); }

  // The cut is made from the position store's checkpoints.
  void catch_up_with_target(const SinkSettings& sink) const {
    const SinkId id{pipeline_.name(), sink.options.name};
    const std::optional<Checkpoint> stored = store_.peek(id);
    const std::optional<Checkpoint> kept = load_checkpoint(sink, pipeline_, store_);
    if (stored && kept && !kept->receipt.empty() && kept->receipt != stored->receipt) store_.save(id, *kept);
  }

  // The old strategy can still give all that follows the position.
  void require_backlog(const SinkId& id, const Position& position) const {
    if (!position.mark || position.strategy == pipeline_.strategy) return;
    try {
      std::ignore = make_strategy(as_it_was(pipeline_, store_, position.strategy), store_)->lag(*position.mark);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unfit && error.kind() != ErrorKind::data_loss) throw;
      std::vector<std::string> remedies = {"a handover would skip them, so the sink has not been moved"};
      if (error.kind() == ErrorKind::unfit)
        remedies.emplace_back(
            "if access was withdrawn: have it restored for one `tailrace handover`, which loses nothing");
      remedies.push_back(fmt::format("to give the sink a new snapshot instead: {} --sink {}, and then the handover",
                                     pipeline_.capture.command("position", "reset"), shell_word(id.sink)));
      remedies.push_back(fmt::format("to retire it: {} --sink {}", pipeline_.capture.command("position", "drop"),
                                     shell_word(id.sink)));
      throw Error(ErrorKind::data_loss,
                  fmt::format(R"(the {} strategy can no longer give sink "{}" the changes after {}: {})",
                              position.strategy, id.sink, position.mark->text(), error.what()),
                  remedies);
    }
  }

  void warn_of_limits(const std::string& from) const {
    const bool is_leaving = from == "timestamp";
    if (!is_leaving && pipeline_.strategy != "timestamp") return;
    const timestamp::Settings stamps = is_leaving ? as_it_was(pipeline_, store_, from).timestamp : pipeline_.timestamp;
    std::vector<TableName> unswept;
    retry([&] { unswept = make_strategy(pipeline_, store_)->tables({}); });
    std::erase_if(unswept, [&](const TableName& table) { return stamps.of(table).hard_deletes.value_or(false); });
    if (unswept.empty()) return;
    log::warn(
        "{}: without `hard_deletes`, sinks keep the rows of {}{} that are deleted {} the cut\n  to read a table again: "
        "{}",
        subject_of(pipeline_), unswept.front().text(),
        unswept.size() > 1 ? " and " + counted(unswept.size() - 1, "other table") : "", is_leaving ? "before" : "after",
        pipeline_.capture.command("snapshot", "TABLE"));
  }

  const Settings& settings_;
  const PipelineSettings& pipeline_;
  PositionStore& store_;
  const Duration patience_;
  const std::unique_ptr<Lease> lease_;
  const std::set<std::string> former_;
};

}  // namespace

std::set<std::string> former_strategies(const PipelineSettings& pipeline, PositionStore& store) {
  std::set<std::string> strategies = unsettled_strategies(store, pipeline.name());
  for (const auto& [id, checkpoint] : checkpoints_of(pipeline, store)) strategies.insert(checkpoint.position.strategy);
  for (const Claim& claim : store.claims()) {
    if (claim.pipeline == pipeline.name()) strategies.insert(claim.strategy);
  }
  strategies.erase(pipeline.strategy);
  return strategies;
}

void clear_after_handover(const PipelineSettings& pipeline, PositionStore& store) {
  sweep_relays(store, pipeline.name());
  const std::set<std::string> unsettled = unsettled_strategies(store, pipeline.name());
  const std::set<std::string> in_use = strategies_with_sinks(pipeline, store);
  for (const std::string_view name : sql::strategy_names) {
    const std::string strategy(name);
    if (strategy != pipeline.strategy) {
      if (in_use.contains(strategy)) continue;
      const std::unique_ptr<Outbox> outbox = outbox_of(store, strategy, pipeline.name());
      if (!outbox->notes().empty()) outbox->destroy();
      if (unsettled.contains(strategy)) {
        remove_objects(pipeline, store, strategy);
        pass(Waypoint::handover_cleared);
      }
    }
    if (unsettled.contains(strategy)) set_unsettled(store, pipeline.name(), strategy, false);
  }
}

std::vector<std::string> handover_warnings(const PipelineSettings& pipeline, PositionStore& store,
                                           const Checkpoint& checkpoint) {
  std::vector<std::string> warnings;
  if (const std::uint64_t events = relayed_events(checkpoint.position); events > 0)
    warnings.push_back(fmt::format("it has yet to get {} from before a handover", counted(events, "event")));
  for (const std::string& strategy : unsettled_strategies(store, pipeline.name())) {
    if (strategy == pipeline.strategy || strategy == checkpoint.position.strategy) continue;
    warnings.push_back(fmt::format(
        "the {} strategy's objects may still be in the source; `tailrace handover` removes them", strategy));
  }
  return warnings;
}

std::vector<PerPipeline<std::string>> Engine::handover(const HandoverOptions& options) const {
  const Settings& settings = *state_->settings;
  if (!settings.state)
    throw Error(ErrorKind::unfit, "there is no state to hand over", {"name its folder with --state"});
  const std::unique_ptr<PositionStore> store = make_store(settings, false);
  std::list<Handover> handovers;
  std::vector<PerPipeline<std::string>> reports;
  for (const PipelineSettings& pipeline : settings.pipelines) {
    reports.push_back({.pipeline = pipeline.name()});
    if (!former_strategies(pipeline, *store).empty())
      handovers.emplace_back(settings, pipeline, *store, options.patience);
  }
  // One that is refused leaves every source as it was.
  for (const Handover& handover : handovers) handover.check();
  for (Handover& handover : handovers)
    std::ranges::find(reports, handover.name(), &PerPipeline<std::string>::pipeline)->items = handover.run();
  return reports;
}

}  // namespace tailrace
