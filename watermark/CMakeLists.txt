tailrace_layer(watermark
  checkpoint_codec.cpp embedded_database.cpp guard.cpp server_database.cpp sql_outbox.cpp sql_store.cpp
  state_folder.cpp store_database.cpp)
target_link_libraries(tailrace_watermark PUBLIC tailrace_sql PRIVATE soci nlohmann_json::nlohmann_json PkgConfig::zstd)
if(TAILRACE_SANITIZE)
  # This check needs type information that SOCI's library does not export.
  target_compile_options(tailrace_watermark PRIVATE -fno-sanitize=vptr)
endif()
