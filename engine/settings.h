#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/change_source.h"
#include "core/sink_runner.h"
#include "sql/address.h"
#include "strategies/polling/poller.h"
#include "strategies/timestamp/settings.h"
#include "watermark/sql_store.h"

namespace tailrace {

enum class SinkType : std::uint8_t { standard_output, file, callback };

struct SinkSettings {
  SinkOptions options;
  SinkType type = SinkType::standard_output;
  std::filesystem::path path;
  std::uint64_t rotate_bytes = 0;
};

struct PipelineSettings {
  Capture capture;
  sql::Address source;
  std::string strategy;
  std::string start;
  bool is_stateless = false;
  polling::Settings polling;
  timestamp::Settings timestamp;
  std::vector<SinkSettings> sinks;

  [[nodiscard]] const std::string& name() const { return capture.pipeline; }
};

// What a Config holds.
struct Settings {
  std::optional<StorePlace> state;  // Without it, positions are kept in memory.
  std::vector<PipelineSettings> pipelines;
};

}  // namespace tailrace
