tailrace_layer(sql
  address.cpp horizon.cpp scan.cpp session.cpp shadow.cpp table_facts.cpp url.cpp url_options.cpp
  mysql/catalog.cpp mysql/charset.cpp mysql/client.cpp mysql/column_type.cpp mysql/horizon.cpp mysql/images.cpp
  mysql/inspect.cpp mysql/locks.cpp mysql/scan.cpp mysql/session.cpp mysql/shadow.cpp mysql/source.cpp
  mysql/table_scan.cpp mysql/triggers.cpp
  postgres/endpoint.cpp postgres/horizon.cpp postgres/inspect.cpp postgres/locks.cpp postgres/scan.cpp
  postgres/session.cpp postgres/shadow.cpp postgres/source.cpp postgres/values.cpp
  sqlite/inspect.cpp sqlite/scan.cpp sqlite/session.cpp sqlite/shadow.cpp sqlite/source.cpp sqlite/triggers.cpp)
target_link_libraries(tailrace_sql PUBLIC tailrace_core PRIVATE PkgConfig::mysqlclient PkgConfig::pq SQLite::SQLite3)
