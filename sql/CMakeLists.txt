tailrace_layer(sql
  url.cpp mysql/catalog.cpp mysql/charset.cpp mysql/client.cpp mysql/column_type.cpp mysql/endpoint.cpp
  mysql/session.cpp mysql/table_scan.cpp)
target_link_libraries(tailrace_sql PUBLIC tailrace_core PRIVATE PkgConfig::mysqlclient)
