tailrace_layer(sinks callback_sink.cpp file_sink.cpp json.cpp json_encoder.cpp stream_sink.cpp)
target_link_libraries(tailrace_sinks PUBLIC tailrace_core)
