// The log strategy beside mysqlbinlog and the wire limit, on one log in one run.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "bench/measure.h"

namespace tailrace::bench {
namespace {

namespace fs = std::filesystem;
using harness::Server;

constexpr double wanted_speedup = 3;
constexpr std::uint64_t memory_limit = 64U << 20U;

struct Workload {
  std::string name;
  std::string call;
  std::uint64_t changes = 0;
};

struct Contender {
  std::string name;
  std::function<Sample()> measure;
  std::vector<Sample> samples;

  [[nodiscard]] double median(double Sample::* figure) {
    std::ranges::sort(samples, {}, figure);
    return samples[samples.size() / 2].*figure;
  }
  [[nodiscard]] std::uint64_t peak_bytes() const {
    return std::ranges::max(samples, {}, &Sample::peak_bytes).peak_bytes;
  }
};

double own_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

// Receives the file as a replica, through the same client library, and looks at nothing.
Sample receive_only(const mysql::Endpoint& endpoint, const fs::path& log) {
  const Deadline start = Clock::now();
  const double cpu = own_cpu_seconds();
  mysql::Session session(endpoint, {});
  session.query("SET @source_binlog_checksum = @@global.binlog_checksum");
  session.start_dump({.server_id = 99, .file = log.filename().string()});
  for (std::uint64_t received = 0, size = fs::file_size(log); received < size;) received += session.next_event().size();
  return {.seconds = seconds_since(start), .cpu_seconds = own_cpu_seconds() - cpu};
}

// False if tailrace misses a target.
bool measure(Server& server, const std::string& db, const Workload& workload, const std::string& parameters) {
  const harness::TempDir folder;
  const std::string url = server.url(db) + parameters;
  const auto tailrace = [&](const char* state) -> std::vector<std::string> {
    return {TAILRACE_BINARY, "run", url, "--table=orders", "--once", "--state=" + (folder / state).string()};
  };
  server.script(db, "FLUSH BINARY LOGS;");
  harness::output_of(tailrace("start"));
  fmt::print(stderr, "writing the {} workload\n", workload.name);
  server.script(db, workload.call);
  const fs::path log = server.data() / server.log_file();
  const auto from_start = [&] {
    fs::remove_all(folder / "state");
    fs::copy(folder / "start", folder / "state");
    return tailrace("state");
  };
  const std::vector<std::string> mysqlbinlog = {server.program("mysqlbinlog").string(), "--no-defaults", "-v",
                                                "--base64-output=DECODE-ROWS", log.string()};
  // These are not timed: they warm the caches, and prove that the output has every change.
  run_counting(from_start(), {R"("op":"c")", R"("op":"u")", R"("op":"d")"}, workload.changes);
  run_counting(mysqlbinlog, {"### INSERT INTO", "### UPDATE", "### DELETE FROM"}, workload.changes);

  const mysql::Endpoint endpoint = mysql::Endpoint::from(DatabaseUrl::parse(url), ".");
  std::array<Contender, 3> contenders = {{{"tailrace, to JSON", [&] { return run(from_start()); }},
                                          {"mysqlbinlog -v", [&] { return run(mysqlbinlog); }},
                                          {"wire limit", [&] { return receive_only(endpoint, log); }}}};
  for (int round = 0; round < rounds; ++round) {
    for (Contender& contender : contenders) contender.samples.push_back(contender.measure());
  }

  fmt::print("\n{}: {} changes in {} of log\n\n", workload.name, workload.changes, format_size(fs::file_size(log)));
  fmt::print(
      "| Reader | Seconds | Changes a second | Times mysqlbinlog | CPU seconds | Peak memory "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  const double baseline = contenders[1].median(&Sample::seconds);
  for (Contender& contender : contenders) {
    const double seconds = contender.median(&Sample::seconds);
    fmt::print("| {} | {:.2f} | {:.0f} | {:.1f} | {:.2f} | {} |\n", contender.name, seconds,
               static_cast<double>(workload.changes) / seconds, baseline / seconds,
               contender.median(&Sample::cpu_seconds),
               contender.peak_bytes() > 0 ? format_size(contender.peak_bytes()) : "");
  }
  const bool met =
      baseline / contenders[0].median(&Sample::seconds) >= wanted_speedup && contenders[0].peak_bytes() <= memory_limit;
  fmt::print("\n");
  return verdict(met, fmt::format("{} times mysqlbinlog within {}", wanted_speedup, format_size(memory_limit)));
}

}  // namespace

bool measure_log(const Rig& rig) {
  const std::string db = rig.new_database();
  const bool bulk = measure(rig.server, db, {"bulk", "CALL churn(0, 600000, 1000);", 1'200'000}, rig.parameters);
  return measure(rig.server, db, {"single-row", "CALL churn(1000000, 90000, 1);", 180'000}, rig.parameters) && bulk;
}

}  // namespace tailrace::bench
