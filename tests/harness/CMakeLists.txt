# What the tests and the benchmark share: processes, throwaway servers and a proxy.
add_library(tailrace_harness STATIC host.cpp postgres.cpp process.cpp proxy.cpp server.cpp)
tailrace_expose_headers(tailrace_harness)
target_link_libraries(tailrace_harness PUBLIC tailrace_sql)
