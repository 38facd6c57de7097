#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/process.h"
#include "tests/harness/proxy.h"
#include "tests/support/oracle.h"
#include "tests/support/servers.h"

namespace tailrace::test {

using harness::eventually;
using harness::Exit;
using harness::Process;
using Words = std::vector<std::string>;

// The binary, in a time zone that no server has.
[[nodiscard]] std::unique_ptr<Process> start_tailrace(const Words& arguments, Process::Options options = {});
Exit run_tailrace(const Words& arguments);

// A new database, and a config that captures it into a file.
class Trial {
 public:
  // The config's parts. Change them at any time: each command writes the file anew.
  std::string top;  // Before the pipeline.
  std::string name = "p";
  std::string url;
  std::string settings;  // Of the pipeline.
  std::string sinks = "[[pipeline.sink]]\nname = 'out'\ntype = 'file'\npath = 'events.jsonl'\n";

  explicit Trial(Host& host, std::string pipeline_settings = "");

  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] const std::string& db() const { return db_; }
  [[nodiscard]] std::filesystem::path path(const std::string& file) const { return folder_ / file; }
  [[nodiscard]] std::string config() const;

  void sql(const std::string& script) const { host_.script(db_, script); }
  [[nodiscard]] std::string value(const std::string& query) const { return host_.session(db_)->value(query); }
  // `counters (id, version)`, with ids from 1 and every version 0.
  void create_counters(int rows) const;

  // tailrace VERB CONFIG ARGUMENTS
  Exit command(const std::string& verb, const Words& arguments = {}) const;
  // The same, requiring the exit code.
  Exit expect(int code, const std::string& verb, const Words& arguments = {}) const;
  Exit once(int code = 0) const { return expect(code, "run", {"--once"}); }
  [[nodiscard]] std::unique_ptr<Process> start(const Process::Options& options = {}) const;
  // Runs it until it sends `text` through the proxy, and kills it there. The server still gets that.
  void kill_at(harness::Proxy& proxy, const std::string& text) const;

  // From `status --json`, for the first sink.
  [[nodiscard]] std::string status(const std::string& pointer) const;

  [[nodiscard]] Events events(const std::string& file = "events.jsonl") const;
  // Those that came since the last call.
  [[nodiscard]] Events new_events();
  // Requires that the file comes to hold `text` while `process` runs.
  void await(Process& process, const std::string& text, const std::string& file = "events.jsonl") const;
  // Requires that replaying gives exactly the database's rows.
  void require_replay(const Events& events) const;
  void require_replay() const { require_replay(events()); }

 private:
  Host& host_;
  std::string db_;
  harness::TempDir folder_;
  std::size_t seen_ = 0;
};

// Threads that keep writing until the object ends. No write may fail.
class Writers {
 public:
  using Write = std::function<void(sql::Session&, std::mt19937&)>;

  Writers(const Host& host, const std::string& db, int threads, const Write& write);
  Writers(const Writers&) = delete;
  Writers& operator=(const Writers&) = delete;
  ~Writers();

  // Waits until they have written this much more.
  void await_writes(int count) const;

  // Raises the versions of three of the counters, and sometimes rolls back.
  [[nodiscard]] static Write bumping(int counters);

 private:
  std::atomic<bool> done_ = false;
  std::atomic<int> writes_ = 0;
  std::vector<std::string> errors_;
  std::vector<std::thread> threads_;
};

}  // namespace tailrace::test
