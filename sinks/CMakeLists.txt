tailrace_layer(sinks)
target_link_libraries(tailrace_sinks
  PUBLIC tailrace_sql
  PRIVATE tailrace_sink_libraries tailrace_watermark nlohmann_json::nlohmann_json
          PkgConfig::crypto PkgConfig::zstd ZLIB::ZLIB)
