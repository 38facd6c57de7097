#include "cli/commands.h"

namespace tailrace::cli {

int binlog(const BinlogFiles& request) {
  read_binlog_files(request);
  return 0;
}

}  // namespace tailrace::cli
