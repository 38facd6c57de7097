tailrace_layer(trigger doubts.cpp installer.cpp sequencer.cpp translator.cpp trigger_strategy.cpp)
target_link_libraries(tailrace_trigger PUBLIC tailrace_polling)
