#include "core/pipeline.h"

#include <algorithm>
#include <thread>

#include "core/backoff.h"
#include "core/log.h"
#include "core/thread.h"

namespace tailrace {
namespace {

// Adds the tables that the sink has not been sent: those new to the pipeline, and those new to its own filter.
TableStates with_new_tables(const Checkpoint& checkpoint, const Pipeline::Outlet& outlet,
                            const std::vector<TableName>& existing) {
  const SinkOptions& sink = outlet.options;
  const TableFilter earlier(checkpoint.filter, "");
  const auto first_phase = [&](const TableName& name) {
    return sink.snapshot && sink.takes(name) ? Phase::unread : Phase::complete;
  };
  std::vector<TableState> states;
  for (const TableStates::Entry& entry : checkpoint.position.tables.entries()) {
    TableState& state = states.emplace_back(*entry);
    // The last run may have sent rows after its checkpoint, and without a key they would stand twice.
    const bool may_lack_key = !state.shape || state.shape->key.empty();
    if (state.phase == Phase::unread && may_lack_key && !outlet.sink->is_exactly_once()) state.phase = Phase::invalid;
    if (!checkpoint.filter.empty() && !earlier.matches(state.name) && sink.takes(state.name)) {
      // It may hold stale rows from a time when it took this table before.
      state = state.in_phase(sink.snapshot ? Phase::invalid : Phase::complete);
      state.announced = 0;
    }
  }
  for (const TableName& name : existing) {
    if (!checkpoint.position.tables.find(name)) states.push_back({.name = name, .phase = first_phase(name)});
  }
  return TableStates(std::move(states));
}

}  // namespace

void require_fit(std::string_view subject, const std::vector<Finding>& findings) {
  std::string cause;
  std::vector<std::string> rest;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::warning) {
      log::warn("{}: {}", subject, Error(ErrorKind::unfit, finding.problem, finding.remedies).describe());
    } else if (finding.severity == Severity::error) {
      if (cause.empty()) {
        cause = finding.problem;
      } else {
        rest.push_back("also: " + finding.problem);
      }
      rest.insert(rest.end(), finding.remedies.begin(), finding.remedies.end());
    }
  }
  if (!cause.empty()) throw Error(ErrorKind::unfit, cause, rest);
}

void require_strategy(const Checkpoint& checkpoint, std::string_view strategy) {
  if (checkpoint.position.strategy == strategy) return;
  throw Error(ErrorKind::unfit,
              fmt::format("its stored position belongs to the {} strategy, so a handover to the {} strategy is pending",
                          checkpoint.position.strategy, strategy),
              {"to move it there at an exact cut, with no new snapshot: run `tailrace handover` with this config",
               "to go on as before: set `strategy` back"});
}

Pipeline::Pipeline(Parts parts, PositionStore& store, RunMode mode)
    : parts_(std::move(parts)), store_(store), mode_(std::move(mode)) {}

std::string Pipeline::subject() const { return fmt::format(R"(pipeline "{}")", parts_.name); }

bool Pipeline::prepare() {
  try {
    std::vector<std::optional<Checkpoint>> stored;
    Occasion occasion = Occasion::first_run;
    for (const Outlet& outlet : parts_.outlets) {
      const std::optional<Checkpoint>& checkpoint = stored.emplace_back(store_.load(id_of(outlet)));
      if (!checkpoint) continue;
      occasion = Occasion::later_run;
      require_strategy(*checkpoint, parts_.strategy->name());
    }
    return Backoff(subject(), mode_.patience, mode_.stop).attempt([&] {
      require_fit(subject(), parts_.strategy->check(occasion, mode_.stop));
      if (parts_.guard) parts_.guard();
      if (parts_.install) parts_.strategy->install(false);
      place_sinks(stored);
    });
  } catch (const Error& error) {
    throw error.within(subject());
  }
}

void Pipeline::place_sinks(std::vector<std::optional<Checkpoint>> stored) {
  // The mark comes before the list of tables, so a table created in between is met in the stream.
  std::optional<Mark> start;
  checkpoints_.clear();
  for (std::optional<Checkpoint>& found : stored) {
    Position& position = checkpoints_.emplace_back(std::move(found).value_or(Checkpoint())).position;
    position.strategy = parts_.strategy->name();
    if (position.mark) continue;
    if (!start) start = parts_.strategy->locate(parts_.start, mode_.stop);
    position.mark = start;
  }
  const std::vector<TableName> existing = parts_.strategy->tables(mode_.stop);
  for (std::size_t i = 0; i < checkpoints_.size(); ++i) {
    const SinkOptions& options = parts_.outlets[i].options;
    const SinkId id = id_of(parts_.outlets[i]);
    for (const std::string& pattern : options.unmatched_patterns(existing)) {
      log::warn("{} asks for {}, which matches no captured table", id.text(), pattern);
    }
    Checkpoint& checkpoint = checkpoints_[i];
    checkpoint.position.tables = with_new_tables(checkpoint, parts_.outlets[i], existing);
    checkpoint.filter = options.tables ? options.tables->texts() : std::vector<std::string>();
    checkpoint.error.clear();
    checkpoint.saved_ms = now_ms();
    const std::vector<SnapshotRequest> requests = store_.snapshot_requests(id);
    grant(requests, checkpoint.position.tables);
    store_.save(id, checkpoint, requests);
  }
}

std::unique_ptr<Relay> Pipeline::next_relay(std::size_t outlet) const {
  return parts_.open_relay ? parts_.open_relay(checkpoints_[outlet].position) : nullptr;
}

Ending Pipeline::run_from_relays(std::size_t outlet, const SinkRunner::Context& context) {
  const Outlet& own = parts_.outlets[outlet];
  std::vector<std::unique_ptr<Sink>> kept_open;
  // The source is looked after only while it has a reader, and this sink may be the only one, and stall.
  std::unique_ptr<Subscription> standing_by = context.feeds.subscribe(checkpoints_[outlet].position);
  while (const std::unique_ptr<Relay> relay = next_relay(outlet)) {
    log::info("{} first gets what the {} strategy had captured before the handover", id_of(own).text(),
              relay->strategy());
    std::unique_ptr<Sink> sink = own.make_sink(relay->strategy());
    SinkRunner runner(id_of(own), own.options, *sink, checkpoints_[outlet], context, relay.get());
    if (const Ending ending = runner.run(); ending != Ending::finished) return ending;
    checkpoints_[outlet] = runner.saved();
    // A pipe's reader would take a close for the end. A file has to be let go of, for the next sink to lock it.
    if (!sink->is_exactly_once()) kept_open.push_back(std::move(sink));
    if (parts_.on_relayed) parts_.on_relayed();
  }
  standing_by.reset();
  return SinkRunner(id_of(own), own.options, *own.sink, checkpoints_[outlet], context).run();
}

Ending Pipeline::run(const ProgressHandler& on_progress, const FailureHandler& on_failure) {
  Feeds feeds(*parts_.strategy, subject(), mode_, parts_.ring);
  // Sinks that have left the config hold their place until they are dropped.
  for (const SinkId& id : store_.sinks()) {
    const std::optional<Checkpoint> checkpoint = id.pipeline == parts_.name ? store_.peek(id) : std::nullopt;
    if (checkpoint && checkpoint->position.mark && checkpoint->position.strategy == parts_.strategy->name())
      feeds.acknowledge(id.sink, *checkpoint->position.mark);
  }
  const SinkRunner::Context context{store_, feeds, mode_, on_progress};
  // All subscribe before any takes a batch, so that those at one position share a reader from the start.
  std::vector<std::unique_ptr<SinkRunner>> runners;
  for (std::size_t i = 0; i < parts_.outlets.size(); ++i) {
    const Outlet& outlet = parts_.outlets[i];
    if (const std::optional<Mark>& mark = checkpoints_[i].position.mark) {
      log::info("{} starts at {}", id_of(outlet).text(), mark->text());
    }
    runners.push_back(next_relay(i) ? nullptr
                                    : std::make_unique<SinkRunner>(id_of(outlet), outlet.options, *outlet.sink,
                                                                   checkpoints_[i], context));
  }
  std::vector<Ending> endings(runners.size(), Ending::failed);
  std::vector<std::jthread> threads;
  threads.reserve(runners.size());
  for (std::size_t i = 0; i < runners.size(); ++i) {
    threads.push_back(start_thread("tailrace-sink", [&, i] {
      try {
        endings[i] = runners[i] ? runners[i]->run() : run_from_relays(i, context);
      } catch (...) {
        on_failure(Error::current());
      }
    }));
  }
  threads.clear();
  parts_.strategy->finish(feeds.held());
  return std::ranges::max(endings);
}

}  // namespace tailrace
