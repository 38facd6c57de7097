// The trigger strategy: how fast it drains a backlog, how soon a commit is an event, and what a write costs.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <thread>

#include "bench/measure.h"
#include "core/text.h"

namespace tailrace::bench {
namespace {

class Bench {
 public:
  explicit Bench(const Rig& rig) : rig_(rig), db_(rig.new_database()) { run(tailrace({"--once", "--install"})); }

  bool drain() const {
    constexpr int rows = 150'000;
    std::vector<double> rates;
    std::uint64_t peak = 0;
    for (int round = 0; round < rounds; ++round) {
      rig_.server.script(db_, fmt::format("CALL churn({}, {}, 1000);", round * rows, rows));
      const Sample sample = run_counting(tailrace({"--once"}), {R"("op":"c")", R"("op":"u")", R"("op":"d")"}, 2 * rows);
      rates.push_back(2 * rows / sample.seconds);
      peak = std::max(peak, sample.peak_bytes);
    }
    fmt::print("\ntrigger: a backlog of {} changes drains at {:.0f} a second, within {}\n", 2 * rows, median(rates),
               format_size(peak));
    return verdict(median(rates) >= 50'000, "50,000 changes a second");
  }

  bool latency() const {
    constexpr std::size_t writes = 10'000;
    constexpr std::int64_t first_id = 10'000'000;
    std::vector<Deadline> committed(writes);
    std::vector<Deadline> arrived;
    std::jthread writer([&, session = rig_.server.connect(db_)] {
      const Deadline start = Clock::now() + std::chrono::seconds(1);
      for (std::size_t i = 0; i < writes; ++i) {
        std::this_thread::sleep_until(start + Duration(i));
        committed[i] = Clock::now();
        session->query(insert(first_id + static_cast<std::int64_t>(i)));
      }
    });
    run(tailrace({"--timeout=14s"}), [&](std::string_view piece) {
      arrived.insert(arrived.end(), static_cast<std::size_t>(std::ranges::count(piece, '\n')), Clock::now());
    });
    writer.join();
    if (arrived.size() != writes)
      throw std::runtime_error(fmt::format("tailrace gave {} of {} changes", arrived.size(), writes));
    std::vector<double> delays(writes);
    for (std::size_t i = 0; i < writes; ++i)
      delays[i] = std::chrono::duration<double, std::milli>(arrived[i] - committed[i]).count();
    std::ranges::sort(delays);
    const double p99 = delays[writes * 99 / 100];
    fmt::print("\ntrigger: at 1,000 commits a second, an event takes {:.0f} ms at the median and {:.0f} ms at p99\n",
               median(delays), p99);
    return verdict(p99 < 250, "p99 under 250 ms");
  }

  // Without durable commits the share of the trigger is at its largest. The target is for a server as it is shipped.
  bool write_cost() const {
    const std::string plain = rig_.new_database();
    std::int64_t next_id = 20'000'000;
    double worst = 0;
    fmt::print("\n| Single-row write | Commits | Microseconds | With triggers | Times |\n|---|---|--:|--:|--:|\n");
    for (const bool durable : {false, true}) {
      rig_.server.script(
          db_, fmt::format("SET GLOBAL sync_binlog = {0:d}, GLOBAL innodb_flush_log_at_trx_commit = {0:d};", durable));
      worst = compare_writes(plain, next_id, durable ? "synced" : "not synced");
    }
    rig_.server.script(db_, "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0;");
    run(tailrace({"--once"}));
    fmt::print("\n");
    return verdict(worst <= 1.5, "at most 1.5 times, with synced commits");
  }

 private:
  [[nodiscard]] Command tailrace(const Command& flags) const {
    Command command = {TAILRACE_BINARY,
                       "run",
                       rig_.server.owner_url(db_) + rig_.parameters,
                       "--strategy=trigger",
                       "--table=orders",
                       "--state=" + (folder_ / "state").string()};
    command.insert(command.end(), flags.begin(), flags.end());
    return command;
  }

  static std::string insert(std::int64_t id) {
    return fmt::format(
        R"(INSERT INTO orders (id, customer_id, status, amount, weight, quantity, sku, address, attributes, created_at) VALUES )"
        R"(({}, 7, 'created', 19.90, 1.5, 2, 'SKU-00000001', '1 Mill Lane, unit 7', '{{"gift":true,"tags":["a","b"]}}', NOW(3)))",
        id);
  }

  // The two tables take turns, so that both meet the same noise. Returns the highest ratio.
  double compare_writes(const std::string& plain, std::int64_t& next_id, std::string_view commits) const {
    constexpr int blocks = 15;
    constexpr int block = 200;
    const std::array<std::pair<std::string_view, std::function<std::string(std::int64_t)>>, 3> kinds = {
        {{"INSERT", insert},
         {"UPDATE",
          [](std::int64_t id) {
            return fmt::format("UPDATE orders SET status = 'paid', amount = amount + 1 WHERE id = {}", id);
          }},
         {"DELETE", [](std::int64_t id) { return fmt::format("DELETE FROM orders WHERE id = {}", id); }}}};
    const std::array sessions = {rig_.server.connect(plain), rig_.server.connect(db_)};
    double worst = 0;
    for (const auto& [name, statement] : kinds) {
      std::array<std::vector<double>, 2> micros;
      for (int i = 0; i < 2 * blocks; ++i) {
        const auto side = static_cast<std::size_t>(i % 2);
        const Deadline start = Clock::now();
        for (int n = 0; n < block; ++n) sessions.at(side)->query(statement(next_id + (i / 2 * block) + n));
        micros.at(side).push_back(seconds_since(start) * 1e6 / block);
      }
      const double ratio = median(micros[1]) / median(micros[0]);
      fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.2f} |\n", name, commits, median(micros[0]), median(micros[1]),
                 ratio);
      worst = std::max(worst, ratio);
    }
    next_id += blocks * block;
    return worst;
  }

  const Rig& rig_;
  const std::string db_;
  const harness::TempDir folder_;
};

}  // namespace

bool measure_triggers(const Rig& rig) {
  const Bench bench(rig);
  const std::array verdicts = {bench.latency(), bench.write_cost(), bench.drain()};
  return std::ranges::count(verdicts, false) == 0;
}

}  // namespace tailrace::bench
