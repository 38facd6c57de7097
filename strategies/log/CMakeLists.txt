tailrace_layer(log)
target_link_libraries(tailrace_log PUBLIC tailrace_sql PRIVATE PkgConfig::deflate PkgConfig::zstd nlohmann_json::nlohmann_json)
