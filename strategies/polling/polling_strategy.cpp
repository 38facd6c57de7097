#include "strategies/polling/polling_strategy.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "strategies/polling/outbox_source.h"
#include "watermark/handover_state.h"

namespace tailrace::polling {
namespace {

constexpr std::uint64_t backlog_batch_bytes = std::uint64_t{512} << 10U;
constexpr std::chrono::seconds notable_delay{2};

void check_patterns(sql::Source& source, const TableFilter& filter, const std::vector<TableName>& names,
                    Occasion occasion, std::vector<Finding>& findings) {
  for (const TablePattern& pattern : filter.patterns()) {
    if (std::ranges::any_of(names, [&](const TableName& name) { return pattern.matches(name); })) continue;
    std::vector<std::string> neighbours;
    for (const TableName& name : source.tables(TableFilter({pattern.container() + ".*"}, "")))
      neighbours.push_back(name.text());
    // A table may come later, or have been dropped. But a first run that finds nothing it names is a mistake.
    const bool is_mistake =
        pattern.literal() && (occasion == Occasion::check || (occasion == Occasion::first_run && names.empty()));
    findings.push_back({is_mistake ? Severity::error : Severity::warning,
                        fmt::format("{} matches no table that the account can see", pattern.text()),
                        {neighbours.empty() ? "check the name of the database, and that the account has SELECT on it"
                                            : "the nearest table is " + nearest(pattern.text(), neighbours)}});
  }
}

}  // namespace

PollingStrategy::PollingStrategy(std::string name, Capture capture, sql::Address address, Settings settings,
                                 PositionStore& store)
    : name_(std::move(name)),
      capture_(std::move(capture)),
      address_(std::move(address)),
      settings_(settings),
      outbox_(outbox_of(store, name_, capture_.pipeline)),
      station_(capture_, address_, settings_, *outbox_,
               [this](const Poller::Context& context) { return make_poller(context); }) {}

std::vector<Finding> PollingStrategy::check(Occasion occasion, std::stop_token cancel) {
  const std::unique_ptr<sql::Source> source = address_.open_source(cancel);
  std::vector<Finding> findings = {{Severity::info, source->description()}};
  const std::vector<TableName> names = source->tables(capture_.tables);
  check_patterns(*source, capture_.tables, names, occasion, findings);
  std::ranges::move(source->check_sight(capture_.tables, names), std::back_inserter(findings));
  const std::vector<sql::TableFacts> tables = source->inspect(names);
  std::vector<Table> shapes;
  std::ranges::transform(tables, std::back_inserter(shapes), &sql::TableFacts::shape);
  std::ranges::move(capture_.columns.check(shapes), std::back_inserter(findings));
  std::ranges::move(check_tables(*source, tables, occasion), std::back_inserter(findings));
  findings.push_back({Severity::info, fmt::format("capturing {} by {}", counted(names.size(), "table"), name())});
  return findings;
}

std::vector<TableName> PollingStrategy::tables(std::stop_token cancel) {
  return address_.open_source(cancel)->tables(capture_.tables);
}

void PollingStrategy::check_start(std::string_view where) {
  if (where == "now" || where == "earliest" || (starts_at_times() && parse_time(where))) return;
  throw Error(ErrorKind::unfit, fmt::format(R"(the {} strategy cannot start at "{}")", name(), where),
              {starts_at_times() ? "use now, earliest, or a time with its zone such as 2026-01-02T10:00:00Z"
                                 : "use now or earliest"});
}

Mark PollingStrategy::locate(std::string_view where, std::stop_token cancel) {
  check_start(where);
  const std::optional<std::int64_t> from_ms = where == "earliest" ? std::optional(earliest_ms) : parse_time(where);
  Mark mark;
  station_.take_turn(cancel, [&](const Station::Turn& turn) {
    const Head& head = turn.journal.head();
    const std::uint64_t before = head.end.items;
    const bool gets_all = turn.poller.start(from_ms);
    turn.journal.commit();
    mark = {.server = head.epoch, .offset = gets_all ? before : head.end.items};
    if (!starts_at_times() && from_ms)
      mark.offset = outbox_->first(0).value_or(Outbox::Entry{.start = head.end}).start.items;
  });
  return mark;
}

class PollingStrategy::OutboxGauge final : public Gauge {
 public:
  OutboxGauge(PollingStrategy& strategy, std::stop_token cancel) : strategy_(strategy), cancel_(std::move(cancel)) {}

  Lag read(const Mark& mark, std::int64_t /*mark_ms*/) override {
    const std::map<std::string, std::string> notes = strategy_.outbox_->notes();
    const Head head = Head::of(notes);
    std::optional<Lag> lag = backlog_of(*strategy_.outbox_, head, mark);
    if (!lag) throw lost(head, mark, strategy_.capture_);
    for (const std::string& warning : head.warnings) lag->warnings.push_back({Severity::warning, warning});
    if (!add_waiting_) add_waiting_ = strategy_.watch_waiting(cancel_);
    if (add_waiting_) add_waiting_(notes, *lag);
    if (const Duration delay = strategy_.station_.delay(); delay > notable_delay) {
      lag->is_overdue = true;
      lag->age = std::max(lag->age, delay);
    }
    if (const double share = share_of_limit(*lag, strategy_.settings_); share >= 0.5)
      lag->warnings.push_back(backlog_warning(strategy_.capture_, share));
    return *lag;
  }

 private:
  PollingStrategy& strategy_;
  const std::stop_token cancel_;
  AddWaiting add_waiting_;
};

std::unique_ptr<Gauge> PollingStrategy::gauge(std::stop_token cancel) {
  return std::make_unique<OutboxGauge>(*this, std::move(cancel));
}

std::unique_ptr<ChangeSource> PollingStrategy::reader(std::stop_token cancel) {
  return make_outbox_source(capture_, address_, *outbox_, station_, std::move(cancel));
}

void PollingStrategy::finish(const HeldMarks& held) {
  try {
    Retention(capture_, settings_, *outbox_).apply(Head::of(outbox_->notes()), held, true);
  } catch (const Error& error) {
    log::warn(R"(pipeline "{}": delivered changes stay in the state until the next run: {})", capture_.pipeline,
              error.what());
  }
}

Mark PollingStrategy::cross(const Crossing& crossing) {
  Mark mark;
  try {
    station_.take_turn({}, [&](const Station::Turn& turn) {
      const std::optional<std::uint64_t> items = turn.poller.cross(crossing);
      if (!items) throw Error(ErrorKind::transient, "there is no exact cut while tables are being changed");
      mark = {.server = turn.journal.head().epoch, .offset = *items};
    });
  } catch (const sql::Failure& failure) {
    if (!failure.is_about_a_changed_table()) throw;
    throw Error(ErrorKind::transient, failure.what());
  }
  return mark;
}

TableStates PollingStrategy::read_backlog(const Position& position, const Mark& cut,
                                          const std::function<void(std::span<const Record>, bool)>& use) {
  const Mark mark = position.mark.value_or(Mark());
  if (mark.server != cut.server || mark.offset > cut.offset) throw lost({.epoch = cut.server}, mark, capture_);
  TableLedger ledger(capture_, position.tables, TableLedger::Shapes::stored);
  EntryReader reader(capture_, ledger);
  Batch batch;
  for (std::uint64_t cursor = mark.offset; cursor < cut.offset; batch.clear()) {
    const std::vector<Outbox::Entry> entries = outbox_->read(cursor, cut.offset, backlog_batch_bytes);
    if (entries.empty()) throw lost({.epoch = cut.server}, mark, capture_);
    EntryReader::Summary last;
    for (const Outbox::Entry& entry : entries) {
      if (entry.start.items != cursor) throw lost({.epoch = cut.server}, mark, capture_);
      last = reader.read(entry.body, entry_identity(mark.server, cursor), batch);
      cursor += last.items;
    }
    use(batch.records, last.ends_round);
  }
  return ledger.states();
}

}  // namespace tailrace::polling
