tailrace_layer(watermark checkpoint_codec.cpp sql_store.cpp state_folder.cpp)
target_link_libraries(tailrace_watermark PUBLIC tailrace_core PRIVATE soci nlohmann_json::nlohmann_json)
if(TAILRACE_SANITIZE)
  # This check needs type information that SOCI's library does not export.
  target_compile_options(tailrace_watermark PRIVATE -fno-sanitize=vptr)
endif()
