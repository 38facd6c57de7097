tailrace_layer(log
  mysql/assembler.cpp mysql/binary_json.cpp mysql/binlog_source.cpp mysql/binlog_strategy.cpp mysql/check.cpp
  mysql/compression.cpp mysql/dump.cpp mysql/event.cpp mysql/exact_cut.cpp mysql/gtid_set.cpp mysql/labels.cpp
  mysql/lexer.cpp mysql/locate.cpp mysql/log_reader.cpp mysql/row_plan.cpp mysql/schema_tracker.cpp mysql/server.cpp
  mysql/snapshotter.cpp mysql/statement.cpp mysql/values.cpp)
target_link_libraries(tailrace_log PUBLIC tailrace_sql PRIVATE PkgConfig::deflate PkgConfig::zstd)
