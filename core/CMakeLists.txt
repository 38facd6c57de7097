tailrace_layer(core)
target_link_libraries(tailrace_core
  PUBLIC fmt::fmt Threads::Threads "${CCTZ}"
  PRIVATE PkgConfig::crypto PkgConfig::xxhash ${CMAKE_DL_LIBS})
