#include "strategies/timestamp/timestamp_strategy.h"

#include <fmt/core.h>

#include "core/text.h"
#include "strategies/polling/polling_strategy.h"
#include "strategies/timestamp/scanner.h"
#include "strategies/timestamp/stamped_table.h"

namespace tailrace::timestamp {
namespace {

constexpr const char* settings_note = "settings";

void check_table(sql::Source& source, StampedTable table, const sql::Horizon& horizon, std::vector<Finding>& findings) {
  const std::string name = table.by_key().name.text();
  const std::string& column = table.stamp_column().name;
  const bool sweeps = table.options().hard_deletes.value_or(false);
  if (!table.paging_index()) {
    const Table& order = table.by_stamp();
    const std::string columns =
        join_each(order.key, ", ", [&](const KeyPart& part) { return order.columns[part.column].name; });
    findings.push_back(
        {table.is_indexed() ? Severity::info : Severity::warning,
         fmt::format(fmt::runtime(table.is_indexed()
                                      ? R"(the index on "{}" of {} does not end in the key, so a pass is one query)"
                                      : R"(no index starts with "{}", so each pass reads all of {})"),
                     column, name),
         {fmt::format("create an index on ({})", columns)}});
  }
  if (const std::string doubt = table.doubt(horizon); !doubt.empty()) {
    Finding finding{
        Severity::warning,
        fmt::format("no bound is safe for {}: {}. A row that commits more than the overlap of {} late is {}", name,
                    doubt, format_duration(table.overlap(horizon)), sweeps ? "found only by the sweep" : "missed")};
    if (!sweeps) finding.remedies.emplace_back("set hard_deletes = true, whose sweep finds such rows");
    finding.remedies.push_back(horizon.doubt.empty()
                                   ? fmt::format(R"(have the database set "{}" on every update)", column)
                                   : horizon.doubt_remedy);
    findings.push_back(std::move(finding));
  }
  const std::optional<StampFormat> format = table.format(source, horizon);
  if (format && format->assumes_offset()) {
    findings.push_back(
        {Severity::warning,
         fmt::format(R"("{}" of {} is taken to keep its offset; rows are missed when that goes back, as for winter)",
                     column, name),
         {R"(name its zone, as in zone = "Europe/Berlin" under [pipeline.timestamp])"}});
  }
  const std::string server_zone =
      horizon.seasons ? fmt::format("{} ({} in winter)", horizon.zone, sql::offset_text(horizon.seasons->winter))
                      : horizon.zone;
  if (format && format->is_ahead_of(horizon, table.is_stamped_by_server())) {
    findings.push_back(
        {Severity::warning,
         fmt::format(
             R"(the `zone` of "{}" of {} is ahead of the database's, {}, now or in another season; rows stamped in that are then missed)",
             column, name, server_zone),
         {R"(unless every writer sets that `zone` for itself, give the name of the database's, such as "Europe/Berlin")"}});
  }
  if (!format || !format->assumes_zone()) return;
  // SQLite's own stamps are in UTC, and it has no setting that says otherwise.
  findings.push_back(
      {horizon.version.empty() ? Severity::warning : Severity::info,
       fmt::format(
           R"("{}" of {} has no zone, and is taken to be in {}; rows stamped in a zone west of that are missed)",
           column, name, server_zone),
       {R"(say which it is in, as in zone = "UTC" under [pipeline.timestamp])"}});
}

class TimestampStrategy final : public polling::PollingStrategy {
 public:
  TimestampStrategy(Capture capture, sql::Address address, const polling::Settings& polling, Settings settings,
                    PositionStore& store)
      : PollingStrategy("timestamp", std::move(capture), std::move(address), polling, store),
        settings_(std::move(settings)) {}

  // It only reads.
  std::vector<std::string> install(bool /*dry_run*/) override { return {}; }
  std::vector<std::string> uninstall(bool /*dry_run*/) override { return {}; }

 private:
  [[nodiscard]] std::unique_ptr<polling::Poller> make_poller(const polling::Poller::Context& context) const override {
    context.journal.set_note(settings_note, settings_.packed());
    return make_scanner(context, settings_);
  }
  [[nodiscard]] bool starts_at_times() const override { return true; }

  [[nodiscard]] std::vector<Finding> check_tables(sql::Source& source, std::span<const sql::TableFacts> tables,
                                                  Occasion /*occasion*/) const override {
    std::vector<Finding> findings = source.check(sql::Source::Use::stamps, tables);
    const sql::Horizon horizon = source.horizon()->look();
    for (const sql::TableFacts& table : tables) {
      try {
        if (!capture().columns.fits(table.shape)) continue;
        check_table(source, {table, capture().columns.project(table.shape)->table, settings_.of(table.shape.name)},
                    horizon, findings);
      } catch (const Error& error) {
        // It was there a moment ago, so another check will see what has become of it.
        const auto* const failure = dynamic_cast<const sql::Failure*>(&error);
        if (failure != nullptr && failure->is_about_a_changed_table()) throw Error(ErrorKind::transient, error.what());
        if (error.kind() != ErrorKind::unfit) throw;
        findings.push_back({.problem = error.what(), .remedies = error.remedies()});
      }
    }
    return findings;
  }

  const Settings settings_;
};

}  // namespace

std::unique_ptr<Strategy> make_strategy(Capture capture, sql::Address address, const polling::Settings& polling,
                                        Settings settings, PositionStore& store) {
  return std::make_unique<TimestampStrategy>(std::move(capture), std::move(address), polling, std::move(settings),
                                             store);
}

std::optional<Settings> last_settings(const std::map<std::string, std::string>& notes) {
  const auto note = notes.find(settings_note);
  return note == notes.end() ? std::nullopt : std::optional(Settings::unpack(note->second));
}

}  // namespace tailrace::timestamp
