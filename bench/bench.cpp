// Measures tailrace beside mysqlbinlog and the wire limit, on one log in one run. docs/performance.md has the method.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <functional>
#include <tuple>

#include "core/file.h"
#include "core/text.h"
#include "tests/harness/server.h"

namespace tailrace::bench {
namespace {

namespace fs = std::filesystem;
using harness::Process;
using harness::Server;

constexpr int rounds = 5;
constexpr double wanted_speedup = 3;
constexpr std::uint64_t memory_limit = 64U << 20U;

struct Workload {
  std::string name;
  std::string call;
  std::uint64_t changes = 0;
};

struct Sample {
  double seconds = 0;
  double cpu_seconds = 0;
  std::uint64_t peak_bytes = 0;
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

double seconds_since(Deadline start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Runs a command into a pipe, from its start to its exit, and hands each piece of its output to `take`.
Sample run(const std::vector<std::string>& command, const std::function<void(std::string_view)>& take) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  const Deadline start = Clock::now();
  Process process(command, {.out = ends[1]});
  close(ends[1]);
  Sample sample;
  std::string buffer(1U << 20U, '\0');
  Deadline next_look = start;
  for (ssize_t size = 0; (size = read(ends[0], buffer.data(), buffer.size())) > 0;) {
    take({buffer.data(), static_cast<std::size_t>(size)});
    if (Clock::now() < next_look) continue;
    sample.peak_bytes = std::max(sample.peak_bytes, process.peak_bytes());
    next_look = Clock::now() + Duration(20);
  }
  close(ends[0]);
  const harness::Exit exit = process.wait();
  if (exit.code != 0) throw std::runtime_error(fmt::format("{} exited with {}: {}", command[0], exit.code, exit.err));
  sample.seconds = seconds_since(start);
  sample.cpu_seconds = exit.cpu_seconds;
  return sample;
}

// A run that is not timed: it warms the caches, and proves that the output has every change.
void verify(const std::vector<std::string>& command, const std::vector<std::string_view>& marks,
            std::uint64_t changes) {
  std::uint64_t found = 0;
  std::string rest;
  run(command, [&](std::string_view piece) {
    const std::vector<std::string_view> lines = split(rest += piece, '\n');
    for (const std::string_view line : std::span(lines).first(lines.size() - 1)) {
      if (std::ranges::any_of(marks, [&](std::string_view mark) { return contains(line.substr(0, 80), mark); }))
        ++found;
    }
    rest = std::string(lines.back());
  });
  if (found != changes) throw std::runtime_error(fmt::format("{} gave {} of {} changes", command[0], found, changes));
}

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
  verify(from_start(), {R"("op":"c")", R"("op":"u")", R"("op":"d")"}, workload.changes);
  verify(mysqlbinlog, {"### INSERT INTO", "### UPDATE", "### DELETE FROM"}, workload.changes);

  const auto discard = [](std::string_view) {};
  const mysql::Endpoint endpoint = mysql::Endpoint::from(DatabaseUrl::parse(url), ".");
  std::array<Contender, 3> contenders = {{{"tailrace, to JSON", [&] { return run(from_start(), discard); }},
                                          {"mysqlbinlog -v", [&] { return run(mysqlbinlog, discard); }},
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
  fmt::print("\n{}: {} times mysqlbinlog within {}\n", met ? "met" : "MISSED", wanted_speedup,
             format_size(memory_limit));
  return met;
}

int run_all(bool tls) {
  Server server("mysql84", {"--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G"});
  const std::string db = server.create_database();
  server.script(db, harness::read_file(TAILRACE_WORKLOAD));
  fmt::print("MySQL {}, {} cores, {}, medians of {} runs\n", server.value("SELECT @@version"),
             sysconf(_SC_NPROCESSORS_ONLN), tls ? "over TLS" : "without TLS", rounds);
  const std::string parameters = tls ? "?ssl-mode=required" : "?ssl-mode=disabled";
  const bool bulk = measure(server, db, {"bulk", "CALL churn(0, 600000, 1000);", 1'200'000}, parameters);
  const bool single = measure(server, db, {"single-row", "CALL churn(1000000, 90000, 1);", 180'000}, parameters);
  return bulk && single ? 0 : 1;
}

}  // namespace
}  // namespace tailrace::bench

int main(int argc, char** argv) {
  try {
    const bool tls = argc == 2 && std::strcmp(argv[1], "--tls") == 0;
    if (argc > 1 && !tls) throw std::runtime_error("the only option is --tls");
    return tailrace::bench::run_all(tls);
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
