#include "tailrace/binlog.h"

#include "sinks/json_encoder.h"
#include "sinks/stream_sink.h"
#include "sql/address.h"
#include "strategies/log/mysql/files/read_files.h"

namespace tailrace {
namespace {

mysql::FileRequest file_request(const BinlogFiles& given) {
  mysql::FileRequest request{.files = given.files, .start = given.start, .stop = given.stop};
  if (!given.schema) return request;
  if (!DatabaseUrl::looks_like(*given.schema)) {
    request.schema = std::filesystem::path(*given.schema);
    return request;
  }
  const sql::Address address(DatabaseUrl::parse(*given.schema), ".");
  if (address.mysql() == nullptr)
    throw Error(ErrorKind::unfit, "--schema is not a MySQL or MariaDB server",
                {"give a URL that starts with mysql://"});
  request.schema = *address.mysql();
  return request;
}

}  // namespace

void read_binlog_files(const BinlogFiles& request, const std::function<void(const Changes&)>& callback) {
  const Capture capture{
      .pipeline = "binlog",
      .tables = TableFilter(request.tables.empty() ? std::vector<std::string>{"*"} : request.tables, "*"),
      .config = ""};
  JsonEncoder encoder(capture.pipeline, "log");
  StreamSink output({}, std::make_unique<JsonEncoder>(encoder));
  if (!callback) static_cast<void>(output.open(""));
  std::uint64_t seq = 1;
  mysql::read_files(capture, file_request(request), [&](std::span<const Record> records) {
    if (callback) {
      callback(Changes(records.data(), records.size(), seq, encoder));
    } else {
      output.write(records, seq);
    }
    seq += records.size();
  });
}

}  // namespace tailrace
