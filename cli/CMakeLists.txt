add_executable(tailrace
  check.cpp init.cpp install.cpp main.cpp position.cpp progress_display.cpp run.cpp snapshot.cpp status.cpp)
tailrace_expose_headers(tailrace)
target_link_libraries(tailrace PRIVATE tailrace_engine CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(tailrace PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
set_target_properties(tailrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
