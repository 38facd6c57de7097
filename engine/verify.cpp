#include "engine/verify.h"

#include <algorithm>
#include <set>

#include "core/log.h"
#include "core/text.h"
#include "core/thread.h"
#include "engine/guarded_pipeline.h"
#include "engine/rule_history.h"
#include "engine/verify_config.h"
#include "reconcile/stopped.h"
#include "reconcile/summary.h"
#include "reconcile/verify.h"
#include "sinks/extract/calendar.h"
#include "watermark/handover_state.h"

namespace tailrace {
namespace {

Error no_table_matches(const std::string& pattern) {
  return {
      ErrorKind::unfit, "no table of these sinks matches " + pattern, {"`tailrace status --json` lists the tables"}};
}

// The verification of one pipeline's sinks.
class PipelineVerifier {
 public:
  PipelineVerifier(const Settings& settings, const PipelineSettings& pipeline, PositionStore& store,
                   VerifyOptions options, std::stop_token stop)
      : settings_(settings), pipeline_(pipeline), store_(store), options_(std::move(options)), stop_(std::move(stop)) {
    if (!options_.load) options_.load = pipeline.verify.load;
  }

  bool is_scheduled = false;
  std::set<std::string> matched;  // Those of the options' tables that name one of the pipeline's.
  ProgressHandler on_progress = [](const SinkId&, const Progress&) {};

  // False if the sink is of a kind that cannot be read back.
  bool verify(const SinkSettings& sink, Verification& all) {
    const SinkId id{pipeline_.name(), sink.options.name};
    Verification own;
    try {
      const std::unique_ptr<Sink> target = make_sink(sink, pipeline_, pipeline_.strategy);
      const std::unique_ptr<Holdings> holdings = target->holdings();
      if (!holdings) return false;
      if (const std::optional<Checkpoint> stored = store_.peek(id); stored && !stored->error.empty())
        log::warn("{}: its last run has failed: {}", id.text(), stored->error);
      own.tables = compare(sink, id, *holdings);
    } catch (...) {
      own.failures.push_back(within_once(Error::current(), id.text()));
    }
    if ((is_scheduled || options_.tables.empty()) && !stop_.stop_requested()) {
      try {
        record(id, own);
      } catch (const Error& error) {
        own.failures.push_back(error.within(id.text()));
      }
    }
    std::ranges::move(own.tables, std::back_inserter(all.tables));
    std::ranges::move(own.failures, std::back_inserter(all.failures));
    return true;
  }

 private:
  std::vector<Verdict> compare(const SinkSettings& sink, const SinkId& id, Holdings& holdings) {
    reconcile::Desk desk({.sink = id,
                          .store = store_,
                          .is_in_pipeline = is_scheduled,
                          .load_checkpoint = [&] { return checkpoint_of(sink); },
                          .make_strategy = [&] { return make_strategy(pipeline_, store_); },
                          .run_once = [&] { run_once(sink); },
                          .patience = options_.patience,
                          .stop = stop_});
    PipelineSettings remembering = pipeline_;
    RuleHistory(pipeline_, store_, false).remember_in(remembering.capture.columns);
    const reconcile::Captured captured = captured_by(remembering);
    const auto show = [&](const Progress& progress) { on_progress(id, progress); };
    return reconcile::verify({captured, holdings, desk, options_, show, stop_}, tables_of(sink, id, desk));
  }

  // With those that the sink has and the source no longer shows, which must not pass unmentioned.
  [[nodiscard]] std::vector<TableName> tables_of(const SinkSettings& sink, const SinkId& id,
                                                 const reconcile::Desk& desk) {
    std::set<TableName> all;
    std::ignore = Backoff(id.text(), Backoff::one_shot_patience, stop_).attempt([&] {
      for (const TableName& name : pipeline_.source.open_source(stop_)->tables(pipeline_.capture.tables))
        all.insert(name);
      const TableStates known = desk.checkpoint().position.tables;
      for (const TableStates::Entry& state : known.entries()) {
        if (pipeline_.capture.tables.matches(state->name)) all.insert(state->name);
      }
    });
    const std::string home = pipeline_.source.home();
    const TableFilter wanted(options_.tables, home.empty() ? "*" : home);
    for (std::size_t i = 0; i < options_.tables.size(); ++i) {
      if (std::ranges::any_of(all, [&](const TableName& name) { return wanted.patterns()[i].matches(name); })) {
        matched.insert(options_.tables[i]);
      } else if (is_scheduled) {
        throw no_table_matches(options_.tables[i]);
      }
    }
    std::vector<TableName> tables;
    std::ranges::copy_if(all, std::back_inserter(tables), [&](const TableName& name) {
      return sink.options.takes(name) && (options_.tables.empty() || wanted.matches(name));
    });
    return tables;
  }

  [[nodiscard]] std::optional<Checkpoint> checkpoint_of(const SinkSettings& sink) const {
    std::optional<Checkpoint> checkpoint = load_checkpoint(sink, pipeline_, store_);
    if (!checkpoint) return checkpoint;
    require_strategy(*checkpoint, pipeline_.strategy);
    if (relayed_events(checkpoint->position) > 0) {
      throw Error(ErrorKind::transient, "it has yet to get what was captured before the handover",
                  {"run the pipeline first"});
    }
    return checkpoint;
  }

  void run_once(const SinkSettings& sink) const {
    PipelineSettings alone = pipeline_;
    // The other sinks stand still meanwhile, which is no reason to let go of them.
    alone.polling.max_backlog_bytes = alone.polling.max_backlog_changes = std::nullopt;
    const RunMode mode{.once = true, .patience = Backoff::one_shot_patience, .stop = stop_, .publishes = false};
    std::optional<Error> failure;
    run_guarded(settings_, alone, store_, mode, parts_of(alone, {}, sink.options.name), on_progress,
                [&](const Error& error) { failure = error; });
    if (failure) throw Error(*failure);
  }

  void record(const SinkId& id, const Verification& found) const {
    if (store_.peek(id)) reconcile::record(store_, id, found);
    if (!pipeline_.verify.metrics_file.empty())
      reconcile::write_metrics(store_, pipeline_.name(), pipeline_.verify.metrics_file);
  }

  const Settings& settings_;
  const PipelineSettings& pipeline_;
  PositionStore& store_;
  VerifyOptions options_;
  const std::stop_token stop_;
};

Error cannot_be_read_back(const std::string& subject) {
  return {ErrorKind::unfit,
          subject + " cannot be read back",
          {"verify takes sinks of the types database, clickhouse and extract, and files in the tailrace format"}};
}

std::vector<const SinkSettings*> scheduled_sinks(const PipelineSettings& pipeline) {
  std::vector<const SinkSettings*> sinks;
  for (const SinkSettings& sink : pipeline.sinks) {
    const std::vector<std::string>& named = pipeline.verify.sinks;
    if (!named.empty() && std::ranges::count(named, sink.options.name) == 0) continue;
    if (make_sink(sink, pipeline, pipeline.strategy)->holdings()) {
      sinks.push_back(&sink);
    } else if (!named.empty()) {
      log::warn("{}", cannot_be_read_back(SinkId{pipeline.name(), sink.options.name}.text()).describe());
    }
  }
  if (sinks.empty())
    log::warn("{}: it has a `verify` schedule, but no sink that can be read back", subject_of(pipeline));
  return sinks;
}

// A time of day that has been missed is not made up for, since it was chosen to be a quiet one.
std::int64_t next_due(const VerifySettings& verify, std::optional<std::int64_t> last_ms) {
  const Duration every = verify.every.value_or(Duration(0));
  if (!verify.at) return last_ms ? *last_ms + every.count() : now_ms();
  const std::int64_t earliest = last_ms ? *last_ms + Duration(every - std::chrono::hours(24)).count() : 0;
  return extract::Periods{.zone = verify.zone, .day_start = *verify.at}.end_after(std::max(earliest, now_ms()));
}

// Keys are values too, so the log has only counts.
void log_verification(const Verification& found, const SinkId& id, const PipelineSettings& pipeline) {
  for (const Error& error : found.failures)
    log::write(Severity::error, "the verification has failed: " + error.describe());
  for (const Verdict& table : found.tables) {
    if (table.outcome == Verdict::Outcome::equal) continue;
    const std::string remedy = fmt::format("\n  to see the rows: {} --sink {}",
                                           pipeline.capture.command("verify", "--json"), shell_word(id.sink));
    log::warn("{}: {}: {}{}", id.text(), table.table, describe(table),
              table.outcome == Verdict::Outcome::different ? remedy : "");
  }
  const auto equal =
      std::ranges::count_if(found.tables, [](const Verdict& it) { return it.outcome <= Verdict::Outcome::mended; });
  if (found.failures.empty())
    log::info("{} is verified: {} of {} equal or mended", id.text(), equal, counted(found.tables.size(), "table"));
}

}  // namespace

reconcile::Captured captured_by(const PipelineSettings& pipeline) {
  return {pipeline.capture, pipeline.source,
          pipeline.strategy == "timestamp" ? std::optional(pipeline.timestamp) : std::nullopt};
}

void verify_on_schedule(const Settings& settings, const PipelineSettings& pipeline, PositionStore& store,
                        const std::stop_token& stop) {
  const VerifySettings& verify = pipeline.verify;
  std::vector<const SinkSettings*> sinks;
  std::optional<std::int64_t> last_ms;
  try {
    sinks = scheduled_sinks(pipeline);
    if (sinks.empty()) return;
    if (const auto last = reconcile::last_verified(store, {pipeline.name(), sinks.back()->options.name}))
      last_ms = last->finished_ms;
  } catch (const Error& error) {
    log::warn("{}: {}", subject_of(pipeline), error.describe());
  }
  for (; !sinks.empty(); last_ms = now_ms()) {
    // In steps, since the clock may be set or the machine suspended.
    for (const std::int64_t due = next_due(verify, last_ms); now_ms() < due;) {
      if (!sleep_for(std::min<Duration>(Duration(due - now_ms()), std::chrono::minutes(1)), stop)) return;
    }
    for (const SinkSettings* const sink : sinks) {
      PipelineVerifier verifier(settings, pipeline, store, {.tables = verify.tables, .repair = verify.repair}, stop);
      verifier.is_scheduled = true;
      Verification found;
      verifier.verify(*sink, found);
      if (stop.stop_requested()) return;
      log_verification(found, {pipeline.name(), sink->options.name}, pipeline);
    }
  }
}

Verification Engine::verify(const VerifyOptions& options, const Selection& selection,
                            const std::stop_token& stop) const {
  const Settings& settings = *state_->settings;
  if (options.load) std::ignore = checked_load(*options.load);
  const std::unique_ptr<PositionStore> store = make_store(settings, false);
  Verification all;
  bool has_sink = false;
  std::set<std::string> matched;
  for (const Selected& selected : select_sinks(settings, *store, selection)) {
    if (selected.sink == nullptr || stop.stop_requested()) continue;
    PipelineVerifier verifier(settings, *selected.pipeline, *store, options, stop);
    if (state_->on_progress)
      verifier.on_progress = [&](const SinkId& id, const Progress& it) {
        state_->on_progress(id.pipeline, id.sink, it);
      };
    if (verifier.verify(*selected.sink, all)) {
      has_sink = true;
      matched.merge(verifier.matched);
    } else {
      log::info("{} is left out, since it cannot be read back", selected.id.text());
    }
  }
  if (stop.stop_requested() && all.failures.empty()) all.failures.push_back(reconcile::stopped_early());
  if (!has_sink && all.failures.empty())
    throw cannot_be_read_back("there is nothing to verify: what these sinks deliver");
  if (!all.failures.empty()) return all;
  if (all.tables.empty() && options.tables.empty())
    throw Error(ErrorKind::unfit, "there is no table to verify", {"give the pipeline or its sinks other `tables`"});
  if (all.tables.empty()) throw no_table_matches(join(options.tables, " or "));
  for (const std::string& pattern : options.tables) {
    if (!matched.contains(pattern)) all.failures.push_back(no_table_matches(pattern));
  }
  return all;
}

}  // namespace tailrace
