cmake_minimum_required(VERSION 3.25)
project(tailrace VERSION 0.1.0 DESCRIPTION "Change data capture that is never silently wrong" LANGUAGES CXX)

option(TAILRACE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TAILRACE_BENCH "Build the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(TAILRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/layer.cmake)

# A folder may include only from the folders that it links, and those stand above it here.
add_subdirectory(core)
add_subdirectory(sql)
add_subdirectory(watermark)
add_subdirectory(strategies/log)
add_subdirectory(sinks)
add_subdirectory(engine)
add_subdirectory(cli)

if(TAILRACE_TESTS OR TAILRACE_BENCH)
  add_subdirectory(tests/harness)
endif()
if(TAILRACE_TESTS)
  add_subdirectory(tests)
endif()
if(TAILRACE_BENCH)
  add_subdirectory(bench)
endif()
