tailrace_layer(engine changes.cpp config.cpp engine.cpp inspect.cpp positions.cpp run.cpp section.cpp wiring.cpp)
target_link_libraries(tailrace_engine
  PUBLIC tailrace_core
  PRIVATE tailrace_log tailrace_sinks tailrace_watermark tomlplusplus::tomlplusplus)
target_compile_features(tailrace_engine PUBLIC cxx_std_20)
add_library(tailrace::tailrace ALIAS tailrace_engine)
