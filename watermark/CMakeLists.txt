tailrace_layer(watermark checkpoint_codec.cpp sql_store.cpp state_folder.cpp)
target_link_libraries(tailrace_watermark PUBLIC tailrace_core PRIVATE soci nlohmann_json::nlohmann_json)
