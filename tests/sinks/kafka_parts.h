#pragma once

#include "tests/sinks/kafka_broker.h"

// Plain functions and no sections, so that they share one start of the broker.
namespace tailrace::test::kafka {

// kafka_topics.cpp
void spreads_rows_over_partitions(Broker& broker);
void keeps_names_apart(Broker& broker);
void follows_changes_to_topics(Broker& broker);
void sends_a_first_message_alone(Broker& broker);
void speaks_each_format(Broker& broker);
void runs_the_example(Broker& broker);

// kafka_position.cpp
void delivers_once_under_kills(Broker& broker);
void yields_to_a_second_process(Broker& broker);
void leaves_a_later_format_alone(Broker& broker);
void shares_a_position_topic(Broker& broker);
void keeps_its_position_through_compaction(Broker& broker);
void stops_at_a_transaction_that_takes_too_long(Broker& broker);

// kafka_access.cpp
void uses_tls(Broker& broker);
void logs_in(Broker& broker);
void explains_scram_on_kafka_4(Broker& broker);
void names_each_missing_right(Broker& broker);

}  // namespace tailrace::test::kafka
