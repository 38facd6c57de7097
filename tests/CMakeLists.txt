find_package(Catch2 2 REQUIRED)

add_executable(tailrace_tests
  cli/commands_test.cpp
  cli/init_test.cpp
  cli/run_test.cpp
  core/pipeline_test.cpp
  core/text_test.cpp
  engine/config_test.cpp
  engine/library_test.cpp
  sinks/sinks_test.cpp
  sql/connection_test.cpp
  strategies/log/mysql/check_test.cpp
  strategies/log/mysql/ddl_test.cpp
  strategies/log/mysql/parsers_test.cpp
  strategies/log/mysql/position_test.cpp
  strategies/log/mysql/snapshot_test.cpp
  strategies/conformance_test.cpp
  strategies/values_test.cpp
  strategies/timestamp/bound_test.cpp
  strategies/timestamp/stamps_test.cpp
  strategies/trigger/changes_test.cpp
  strategies/trigger/ddl_test.cpp
  strategies/trigger/install_test.cpp
  support/main.cpp
  support/oracle.cpp
  support/portable.cpp
  support/replay.cpp
  support/servers.cpp
  support/trial.cpp
  watermark/guard_test.cpp
  watermark/store_test.cpp)
tailrace_expose_headers(tailrace_tests)
target_link_libraries(tailrace_tests PRIVATE
  tailrace_engine tailrace_harness tailrace_log tailrace_sinks tailrace_timestamp tailrace_watermark
  Catch2::Catch2 nlohmann_json::nlohmann_json PkgConfig::deflate SQLite::SQLite3)
target_compile_definitions(tailrace_tests PRIVATE
  TAILRACE_BINARY="$<TARGET_FILE:tailrace>" TAILRACE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# Optimizing the tests' own code would cost more time than it saves.
target_compile_options(tailrace_tests PRIVATE -O0)
set_source_files_properties(support/oracle.cpp support/replay.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_dependencies(tailrace_tests tailrace)
