tailrace_layer(timestamp)
target_link_libraries(tailrace_timestamp PUBLIC tailrace_polling PRIVATE ${CCTZ})
