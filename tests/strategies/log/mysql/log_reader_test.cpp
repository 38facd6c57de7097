#include <catch2/catch.hpp>
#include <deque>

#include "strategies/log/mysql/log_reader.h"
#include "tests/support/errors.h"

namespace tailrace::mysql::reading {
namespace {

template <typename Number>
std::string bytes_of(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Number)>>(number);
  return {bytes.data(), bytes.size()};
}

// A file without GTIDs or checksums, in which an event may pretend to be of any size.
class LargeFile final : public EventInput {
 public:
  LargeFile() { add(EventType::rotate, bytes_of(LogOffset::first_event) + "binlog.000007"); }

  // Returns where it ends.
  std::uint64_t add_transaction(int gigabytes) {
    add(EventType::query, std::string(14, '\0') + "BEGIN");
    for (int i = 0; i < gigabytes; ++i) add(EventType::rows_query, "", 1'000'000'000);
    add(EventType::xid, "");
    return offset_;
  }

  std::optional<std::string_view> next(Deadline /*deadline*/) override {
    return next_ < events_.size() ? std::optional<std::string_view>(events_[next_++]) : std::nullopt;
  }

 private:
  void add(EventType type, const std::string& body, std::uint64_t pretended = 0) {
    const auto size = static_cast<std::uint32_t>(Event::header_size + body.size());
    if (type != EventType::rotate) offset_ += size + pretended;
    events_.push_back(bytes_of(1U) + bytes_of(type) + bytes_of(1U) + bytes_of(size) +
                      bytes_of(static_cast<std::uint32_t>(offset_)) + bytes_of(std::uint16_t{0}) + body);
  }

  std::deque<std::string> events_;
  std::size_t next_ = 0;
  std::uint64_t offset_ = LogOffset::first_event;
};

}  // namespace

TEST_CASE("without GTIDs, a reader resumes past 4GB from the file's start", "[position]") {
  auto file = std::make_unique<LargeFile>();
  file->add_transaction(0);
  const std::uint64_t resume_at = file->add_transaction(5);
  const std::uint64_t end = file->add_transaction(0);
  const bool is_between_events = GENERATE(true, false);
  const Mark mark{.server = "s", .file = "binlog.000007", .offset = resume_at + (is_between_events ? 0 : 1)};
  LogReader reader(std::move(file), {.mark = mark, .server = "s", .from_file_start = true});
  REQUIRE(reader.next({}) == LogReader::Step::moved);
  CHECK(reader.mark() == mark);
  if (!is_between_events) {
    CHECK_THAT(test::error_of([&] { return reader.next({}); }), Catch::Contains("exit 3"));
    return;
  }
  REQUIRE(reader.next({}) == LogReader::Step::begin);
  CHECK(reader.transaction_name() == "binlog.000007:" + std::to_string(resume_at));
  REQUIRE(reader.next({}) == LogReader::Step::end);
  CHECK(reader.mark().offset == end);
}

}  // namespace tailrace::mysql::reading
