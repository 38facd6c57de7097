tailrace_layer(timestamp scanner.cpp settings.cpp stamp_format.cpp stamped_table.cpp sweep.cpp timestamp_strategy.cpp tracker.cpp)
target_link_libraries(tailrace_timestamp PUBLIC tailrace_polling PRIVATE ${CCTZ})
