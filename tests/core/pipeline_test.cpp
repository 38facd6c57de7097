#include "core/pipeline.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <catch2/catch.hpp>
#include <future>
#include <numeric>

#include "core/thread.h"
#include "tests/harness/process.h"
#include "watermark/sql_store.h"

namespace tailrace {
namespace {

using harness::eventually;
using Numbers = std::vector<std::uint64_t>;

// A history of transactions with two rows each, one to a batch. A row is its number, and a mark counts transactions.
struct History {
  std::atomic<std::uint64_t> transactions = 0;
  std::atomic<std::uint64_t> fail_at_row = 0;  // Once, if not 0.
  std::atomic<bool> fails_for_good = false;
  std::atomic<int> readers = 0;
  std::atomic<int> opened = 0;
  std::atomic<std::uint64_t> furthest_row = 0;
  std::atomic<std::uint64_t> acknowledged = 0;
};

class ScriptedSource final : public ChangeSource {
 public:
  explicit ScriptedSource(History& history) : history_(history) { ++history_.readers; }
  ScriptedSource(const ScriptedSource&) = delete;
  ScriptedSource& operator=(const ScriptedSource&) = delete;
  ~ScriptedSource() override { --history_.readers; }

  void open(const Position& position) override {
    ++history_.opened;
    position_ = position;
    row_ = 2 * position.mark.value_or(Mark()).offset + (position.partial ? 1 : 0);
  }

  bool poll(Batch& batch, Deadline /*deadline*/) override {
    if (!eventually([&] { return row_ < 2 * history_.transactions; }, Duration(20))) return false;
    if (row_ != 0 && row_ == history_.fail_at_row) {
      history_.fail_at_row = 0;
      throw Error(history_.fails_for_good ? ErrorKind::data_loss : ErrorKind::transient, "scripted failure");
    }
    batch.records.push_back({.op = Op::insert, .shown = &shown, .origin = batch.hold(Origin()), .ordinal = row_++});
    history_.furthest_row = std::max<std::uint64_t>(history_.furthest_row, row_);
    batch.end = position_;
    batch.end.mark = Mark{.offset = row_ / 2};
    batch.end.partial = row_ % 2 == 1 ? std::optional(Partial{.steps = 1}) : std::nullopt;
    return true;
  }

  Mark end() override { return {.offset = history_.transactions}; }
  [[nodiscard]] bool reached(const Mark& mark) const override { return row_ >= 2 * mark.offset; }
  void acknowledge(const HeldMarks& held) override {
    history_.acknowledged =
        std::ranges::min_element(held, {}, [](const auto& sink) { return sink.second.offset; })->second.offset;
  }

 private:
  static inline const Projection shown;  // Batches outlive their source.

  History& history_;
  Position position_;
  std::uint64_t row_ = 0;
};

class ScriptedStrategy final : public Strategy {
 public:
  explicit ScriptedStrategy(History& history) : history_(history) {}

  [[nodiscard]] std::string_view name() const override { return "scripted"; }
  std::vector<Finding> check(Occasion, std::stop_token) override { return {}; }
  std::vector<std::string> install(bool) override { return {}; }
  std::vector<std::string> uninstall(bool) override { return {}; }
  std::vector<TableName> tables(std::stop_token) override { return {}; }
  Mark locate(std::string_view, std::stop_token) override { return {}; }
  Lag lag(const Mark&) override { return {}; }
  std::unique_ptr<Gauge> gauge(std::stop_token) override { throw std::logic_error("nobody watches"); }
  std::unique_ptr<ChangeSource> reader(std::stop_token) override { return std::make_unique<ScriptedSource>(history_); }

 private:
  History& history_;
};

// What a sink was given. Read the vectors only once the run has ended.
struct Inbox {
  Numbers rows;
  Numbers seqs;
  Numbers write_sizes;
  std::atomic<std::size_t> count = 0;
  std::atomic<bool> stalled = false;
  bool commit_fails = false;
};

class RecordingSink final : public Sink {
 public:
  explicit RecordingSink(Inbox& destination) : destination_(destination) {}

  std::string open(const Checkpoint& /*stored*/) override { return {}; }

  void write(std::span<const Record> records, std::uint64_t first_seq) override {
    if (!eventually([&] { return !destination_.stalled; })) throw Error(ErrorKind::sink, "stalled for too long");
    for (const Record& record : records) {
      destination_.rows.push_back(record.ordinal);
      destination_.seqs.push_back(first_seq++);
    }
    destination_.write_sizes.push_back(records.size());
    destination_.count += records.size();
  }

  std::string commit(const Checkpoint& next) override {
    const Position& position = next.position;
    if (destination_.commit_fails || !position.at_boundary()) throw Error(ErrorKind::sink, "cannot commit");
    return {};
  }

 private:
  Inbox& destination_;
};

class Rig {
 public:
  History history;
  std::array<Inbox, 3> sinks;
  SinkOptions options{.checkpoint_interval = Duration(0)};
  std::unique_ptr<PositionStore> store = open_memory_store();
  std::atomic<int> failures = 0;

  Rig() = default;
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { stop_.request_stop(); }

  void start(std::size_t count, bool once = false) {
    stop_ = {};
    Pipeline::Parts parts{.name = "p",
                          .strategy = std::make_unique<ScriptedStrategy>(history),
                          .ring = {.bytes = 1U << 20U, .starvation = Duration(200)}};
    for (std::size_t i = 0; i < count; ++i) {
      options.name = std::to_string(i);
      parts.outlets.push_back({options, std::make_unique<RecordingSink>(sinks.at(i))});
    }
    auto pipeline =
        std::make_shared<Pipeline>(std::move(parts), *store, RunMode{.once = once, .stop = stop_.get_token()});
    REQUIRE(pipeline->prepare());
    running_ = std::async(std::launch::async,
                          [this, pipeline] { return pipeline->run({}, [this](const Error&) { ++failures; }); });
  }

  Ending run_once(std::size_t count) {
    start(count, true);
    return running_.get();
  }

  Ending stop() {
    stop_.request_stop();
    return running_.get();
  }

  Checkpoint stored(const std::string& sink) const { return store->load({"p", sink}).value_or(Checkpoint()); }
  std::uint64_t stored_offset(const std::string& sink) const {
    return stored(sink).position.mark.value_or(Mark()).offset;
  }

 private:
  std::stop_source stop_;
  std::future<Ending> running_;
};

Numbers first(std::size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

TEST_CASE("sinks at one position share a reader, and each saves its own", "[core]") {
  Rig rig;
  rig.history.transactions = 5;
  CHECK(rig.run_once(2) == Ending::finished);
  CHECK(rig.history.opened == 1);
  rig.history.transactions = 8;
  CHECK(rig.run_once(3) == Ending::finished);
  for (const Inbox& sink : rig.sinks) CHECK(sink.rows == first(16));
  CHECK(rig.stored_offset("2") == 8);
}

TEST_CASE("a stalled sink holds up no other, and shares the reader again once it has caught up", "[core]") {
  Rig rig;
  rig.sinks[0].stalled = true;
  rig.history.transactions = 200;
  rig.start(2);
  REQUIRE(eventually([&] { return rig.sinks[1].count == 400; }));
  CHECK(rig.history.acknowledged == 0);
  rig.sinks[0].stalled = false;
  REQUIRE(eventually([&] { return rig.sinks[0].count == 400 && rig.history.readers == 1; }));
  const int opened = rig.history.opened;
  rig.history.transactions = 203;
  REQUIRE(eventually([&] { return rig.history.acknowledged == 203; }));
  CHECK(rig.stop() == Ending::stopped);
  CHECK((opened > 1 && rig.history.opened == opened));
  CHECK(rig.sinks[0].rows == first(406));
  CHECK(rig.sinks[1].rows == first(406));
}

TEST_CASE("the ring bounds what is read ahead, and a stop drains it to the end of a transaction", "[core]") {
  Rig rig;
  rig.sinks[0].stalled = true;
  rig.history.transactions = 100'000;
  rig.start(1);
  REQUIRE(eventually([&] { return rig.history.furthest_row >= 16; }));
  CHECK_FALSE(eventually([&] { return rig.history.furthest_row > 20; }, Duration(300)));
  rig.sinks[0].stalled = false;
  CHECK(rig.stop() == Ending::stopped);
  CHECK(rig.sinks[0].rows.size() >= 16);
  CHECK(rig.sinks[0].rows == first(2 * rig.stored_offset("0")));
}

TEST_CASE("a reader that fails within a transaction is replaced without a repeat", "[core]") {
  Rig rig;
  rig.history.transactions = 4;
  rig.history.fail_at_row = 3;
  CHECK(rig.run_once(1) == Ending::finished);
  CHECK(rig.history.opened == 2);
  CHECK(rig.sinks[0].rows == first(8));
}

TEST_CASE("what came before a fatal error is delivered and saved", "[core]") {
  Rig rig;
  rig.options.checkpoint_interval = std::chrono::hours(1);
  rig.options.batch_delay = std::chrono::hours(1);
  rig.history.transactions = 4;
  rig.history.fail_at_row = 6;
  rig.history.fails_for_good = true;
  CHECK(rig.run_once(1) == Ending::failed);
  CHECK(rig.sinks[0].rows == first(6));
  CHECK(rig.stored_offset("0") == 3);
  CHECK(rig.stored("0").error == "scripted failure");
}

TEST_CASE("only a commit moves the position, and numbers rise when events come again", "[core]") {
  Rig rig;
  // Far ahead of the clock, which would otherwise be enough.
  rig.store->save({"p", "0"}, {.position = {.strategy = "scripted", .mark = Mark()}, .seq_limit = 1ULL << 52U});
  rig.history.transactions = 3;
  rig.sinks[0].commit_fails = true;
  CHECK(rig.run_once(2) == Ending::failed);
  CHECK(rig.failures == 1);
  CHECK(rig.stored_offset("0") == 0);
  CHECK(rig.stored_offset("1") == 3);
  rig.sinks[0].commit_fails = false;
  CHECK(rig.run_once(2) == Ending::finished);
  CHECK(rig.sinks[0].rows == Numbers{0, 1, 0, 1, 2, 3, 4, 5});
  CHECK(std::ranges::adjacent_find(rig.sinks[0].seqs, std::greater_equal()) == rig.sinks[0].seqs.end());
}

TEST_CASE("a batch goes out when it is full, or when its first event has waited long enough", "[core]") {
  Rig rig;
  rig.options.batch_events = 4;
  rig.history.transactions = 5;
  SECTION("by size") {
    rig.options.batch_delay = std::chrono::hours(1);
    rig.start(1);
    REQUIRE(eventually([&] { return rig.sinks[0].count == 8 && rig.history.furthest_row == 10; }));
    CHECK_FALSE(eventually([&] { return rig.sinks[0].count > 8; }, Duration(200)));
    rig.stop();
    CHECK(rig.sinks[0].write_sizes == Numbers{4, 4, 2});
  }
  SECTION("by time") {
    rig.options.batch_delay = Duration(50);
    rig.start(1);
    CHECK(eventually([&] { return rig.sinks[0].count == 10; }));
  }
}

TEST_CASE("a request lets no change through to an unread table that may lack a key", "[pipeline]") {
  for (const Phase phase : {Phase::unread, Phase::reading}) {
    for (const TablePtr& shape : {TablePtr(), std::make_shared<const Table>()}) {
      TableStates tables({{.shape = shape, .phase = phase}});
      grant({{}}, tables);
      CHECK(tables.entries().front()->phase == Phase::invalid);
    }
  }
}

}  // namespace tailrace
