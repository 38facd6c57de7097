#pragma once

#include <memory>

#include "core/change_source.h"
#include "sql/mysql/endpoint.h"

namespace tailrace::mysql {

// The log strategy on MySQL 5.7 to 9.x and MariaDB. Making it connects to nothing.
[[nodiscard]] std::unique_ptr<Strategy> make_binlog_strategy(Capture capture, Endpoint endpoint);

}  // namespace tailrace::mysql
