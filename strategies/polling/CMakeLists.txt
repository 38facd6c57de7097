tailrace_layer(polling entry.cpp journal.cpp outbox_source.cpp polling_strategy.cpp retention.cpp station.cpp table_watch.cpp)
target_link_libraries(tailrace_polling PUBLIC tailrace_sql PRIVATE tailrace_watermark)
