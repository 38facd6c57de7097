tailrace_layer(core
  arena.cpp backoff.cpp batch.cpp change_source.cpp column_rules.cpp error.cpp feed.cpp file.cpp hash.cpp log.cpp packing.cpp pipeline.cpp
  position.cpp ring.cpp sink_runner.cpp table.cpp table_filter.cpp table_ledger.cpp text.cpp thread.cpp units.cpp)
target_link_libraries(tailrace_core PUBLIC fmt::fmt Threads::Threads PRIVATE PkgConfig::xxhash)
