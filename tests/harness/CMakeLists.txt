# What the tests and the benchmark share: processes, throwaway servers and a proxy.
add_library(tailrace_harness STATIC)
tailrace_add_sources(tailrace_harness)
tailrace_expose_headers(tailrace_harness)
target_link_libraries(tailrace_harness PUBLIC tailrace_sql)
