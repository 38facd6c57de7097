#include "engine/polling_config.h"

#include <fmt/core.h>

namespace tailrace {
namespace {

void reject_for_log(Section& section, const PipelineSettings& pipeline) {
  const bool has_slot = pipeline.source.database() == Database::postgres;
  const auto reject = [&](const char* key) {
    if (!section.has(key)) return;
    section.reject(key, fmt::format("`{}` has no meaning for a {} log", key, has_slot ? "write-ahead" : "binary"),
                   {"remove it, or set `strategy`"});
  };
  reject("poll_interval");
  if (!has_slot) {
    reject("max_backlog");
  } else if (pipeline.polling.max_backlog_changes) {
    section.reject("max_backlog", "the backlog of a write-ahead log is a size", {R"(write it like "10GB")"});
  }
}

}  // namespace

void read_polling(Section& section, PipelineSettings& pipeline) {
  polling::Settings& polling = pipeline.polling;
  polling.interval = section.duration("poll_interval");
  if (polling.interval == Duration(0)) section.reject("poll_interval", "`poll_interval` must be at least 1ms");
  if (const auto changes = section.integer("max_backlog")) {
    if (*changes < 1) section.reject("max_backlog", "`max_backlog` must be at least 1");
    polling.max_backlog_changes = *changes;
  } else {
    polling.max_backlog_bytes = section.size("max_backlog");
  }
  if (pipeline.strategy == "log") reject_for_log(section, pipeline);
  pipeline.timestamp.all = read_timestamp(section, pipeline).value_or(timestamp::Options());
}

std::optional<timestamp::Options> read_timestamp(Section& parent, const PipelineSettings& pipeline) {
  std::optional<Section> found = parent.section("timestamp");
  if (!found) return std::nullopt;
  Section& section = *found;
  if (pipeline.strategy != "timestamp" && !pipeline.strategy.empty()) {
    parent.reject("timestamp",
                  fmt::format("a `timestamp` section has no meaning for the {} strategy", pipeline.strategy),
                  {R"(remove it, or set strategy = "timestamp")"});
  }
  timestamp::Options options{.column = section.text("column"),
                             .soft_delete = section.text("soft_delete"),
                             .hard_deletes = section.boolean("hard_deletes"),
                             .zone = section.text("zone"),
                             .overlap = section.duration("overlap"),
                             .sweep_interval = section.duration("sweep_interval")};
  if (const auto unit = section.choice("unit", {"s", "ms", "us", "ns"}))
    options.unit = static_cast<timestamp::Unit>(*unit);
  if (const std::optional<std::string>& zone = options.zone)
    section.attempt("zone", [&name = *zone] { timestamp::require_zone(name); });
  section.reject_unknown_keys();
  return options;
}

}  // namespace tailrace
