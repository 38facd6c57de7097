tailrace_layer(sql)
target_link_libraries(tailrace_sql PUBLIC tailrace_core PRIVATE PkgConfig::mysqlclient PkgConfig::pq SQLite::SQLite3)
