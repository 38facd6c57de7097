#include "engine/check.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/pipeline.h"
#include "engine/rule_history.h"
#include "engine/wiring.h"

namespace tailrace {
namespace {

namespace fs = std::filesystem;

Finding finding_of(const Error& error) {
  return {.problem = error.what(), .remedies = error.remedies(), .kind = error.kind()};
}

Finding check_cluster(const cluster::Settings& settings) {
  try {
    const cluster::ZooKeeper keeper(settings.zookeeper, settings.session_timeout);
    if (keeper.await_connection(settings.session_timeout))
      return {Severity::info, fmt::format("ZooKeeper at {}", settings.zookeeper)};
  } catch (const Error& error) {
    return finding_of(error);
  }
  return {.problem = fmt::format("ZooKeeper at {} does not answer, so no node would run it", settings.zookeeper),
          .remedies = {"start it, or change `zookeeper` under [cluster]"},
          .kind = ErrorKind::transient};
}

// Why this user could not make or write `path`. Empty if it could.
std::string obstacle_to(const fs::path& path, bool is_folder) {
  std::error_code unknown;
  fs::path existing = path;
  while (!fs::exists(existing, unknown) && existing.has_relative_path()) existing = existing.parent_path();
  const bool must_be_folder = is_folder || existing != path;
  if (fs::is_directory(existing, unknown) != must_be_folder) {
    return fmt::format("{} is {} folder", existing.string(), must_be_folder ? "not a" : "a");
  }
  return access(existing.c_str(), W_OK) == 0 ? "" : fmt::format("this user may not write to {}", existing.string());
}

void check_target(const SinkSettings& sink, const PipelineSettings& pipeline, std::vector<TableName> tables,
                  std::vector<Finding>& findings) {
  const std::string subject = fmt::format(R"(sink "{}")", sink.options.name);
  for (const fs::path& file : sink.files) {
    if (const std::string obstacle = obstacle_to(file, false); !obstacle.empty()) {
      findings.push_back({.problem = fmt::format("{} cannot write its file: {}", subject, obstacle),
                          .remedies = {"change the file's path, or the permissions"}});
    }
  }
  std::erase_if(tables, [&](const TableName& table) { return !sink.options.takes(table); });
  try {
    for (Finding& finding : make_sink(sink, pipeline, pipeline.strategy)->check(tables)) {
      finding.problem.insert(0, subject + ": ");
      findings.push_back(std::move(finding));
    }
  } catch (const Error& error) {
    findings.push_back(finding_of(error.within(subject)));
  }
}

void check_sinks(const PipelineSettings& pipeline, Strategy& strategy, PositionStore& store,
                 const std::vector<TableName>& tables, Occasion occasion, std::vector<Finding>& findings) {
  // Before a first run, what that is to install is still missing.
  bool starts_anew = occasion == Occasion::first_run;
  for (const SinkSettings& sink : pipeline.sinks) {
    const std::string subject = fmt::format(R"(sink "{}")", sink.options.name);
    for (const std::string& pattern : sink.options.unmatched_patterns(tables)) {
      findings.push_back(
          {Severity::warning, fmt::format("{} asks for {}, which matches no captured table", subject, pattern)});
    }
    std::string trouble;  // check_target() meets it too.
    const std::optional<Checkpoint> stored = best_checkpoint(sink, pipeline, store, trouble);
    try {
      if (stored && stored->position.mark) {
        const SinkId id{pipeline.name(), sink.options.name};
        require_kept(*stored, store.peek(id).value_or(*stored), id, pipeline.capture.command("position", "reset"));
        require_strategy(*stored, strategy.name());
        std::ignore = strategy.lag(*stored->position.mark);
      } else if (!std::exchange(starts_anew, true)) {
        strategy.check_start(pipeline.start);
      }
    } catch (const Error& error) {
      findings.push_back(finding_of(error.within(subject)));
    }
  }
}

// It comes first, since it installs what the other findings may ask for.
void check_pending_handover(const PipelineSettings& pipeline, PositionStore& store, std::vector<Finding>& findings) {
  try {
    for (const SinkSettings& sink : pipeline.sinks) {
      const std::optional<Checkpoint> stored = store.peek({pipeline.name(), sink.options.name});
      if (stored && stored->position.mark) require_strategy(*stored, pipeline.strategy);
    }
  } catch (const Error& error) {
    findings.insert(findings.begin(), finding_of(error));
  }
}

}  // namespace

std::vector<Finding> check_pipeline(const Settings& settings, const PipelineSettings& pipeline, PositionStore& store,
                                    Occasion occasion) {
  std::vector<Finding> findings;
  std::vector<TableName> tables;
  try {
    const RuleHistory history(pipeline, store, true);
    PipelineSettings remembering = pipeline;
    history.remember_in(remembering.capture.columns);
    const std::unique_ptr<Strategy> strategy = make_strategy(remembering, store);
    findings = strategy->check(occasion, {});
    // On a source that is unfit these would only fail for the same reasons.
    if (std::ranges::count(findings, Severity::error, &Finding::severity) == 0) {
      tables = strategy->tables({});
      check_sinks(pipeline, *strategy, store, tables, occasion, findings);
      std::ranges::move(history.check({}), std::back_inserter(findings));
    } else {
      check_pending_handover(pipeline, store, findings);
    }
    make_guard(settings, pipeline, store, {})->admit(Guard::Purpose::check);
  } catch (const Error& error) {
    findings.push_back(finding_of(error));
  }
  for (const SinkSettings& sink : pipeline.sinks) check_target(sink, pipeline, tables, findings);
  return findings;
}

std::vector<PerPipeline<Finding>> Engine::check() const {
  const Settings& settings = *state_->settings;
  std::unique_ptr<PositionStore> store;
  std::optional<Finding> store_problem;
  try {
    const fs::path* const folder = settings.state ? std::get_if<fs::path>(&*settings.state) : nullptr;
    if (const std::string obstacle = folder != nullptr ? obstacle_to(*folder, true) : ""; !obstacle.empty()) {
      throw Error(ErrorKind::unfit, "cannot keep the state: " + obstacle, {"change `state`, or the permissions"});
    }
    store = make_store(settings, false);
  } catch (const Error& error) {
    store_problem = finding_of(error);
    store = open_memory_store();
  }
  const std::optional<Finding> of_cluster =
      settings.cluster ? std::optional(check_cluster(*settings.cluster)) : std::nullopt;
  std::vector<PerPipeline<Finding>> reports;
  for (const PipelineSettings& pipeline : settings.pipelines) {
    reports.push_back({pipeline.name(), check_pipeline(settings, pipeline, *store, Occasion::check)});
    const fs::path& metrics = pipeline.verify.metrics_file;
    if (!metrics.empty() && access(fs::absolute(metrics).parent_path().c_str(), W_OK) != 0) {
      reports.back().items.push_back(
          {.problem = fmt::format("`verify` cannot write {}", metrics.string()),
           .remedies = {"make its folder and let this user write to it, or change `metrics_file`"}});
    }
    if (store_problem) reports.back().items.push_back(*store_problem);
    if (of_cluster) reports.back().items.push_back(*of_cluster);
  }
  return reports;
}

}  // namespace tailrace
