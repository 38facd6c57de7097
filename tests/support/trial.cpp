#include "tests/support/trial.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <set>
#include <utility>

#include "core/text.h"

namespace tailrace::test {

std::unique_ptr<Process> start_tailrace(const Words& arguments, Process::Options options) {
  Words command = {TAILRACE_BINARY};
  command.insert(command.end(), arguments.begin(), arguments.end());
  options.environment.emplace_back("TZ=Pacific/Chatham");
  return std::make_unique<Process>(command, options);
}

Exit run_tailrace(const Words& arguments) { return start_tailrace(arguments)->wait(); }

Trial::Trial(Host& host, std::string pipeline_settings)
    : settings(std::move(pipeline_settings)), host_(host), db_(host.create_database()) {
  url = host.reader_url(db_);
}

std::string Trial::config() const {
  // By a rename, because a process that has just been started may be reading it.
  harness::write_file(path("draft"), fmt::format("{}[[pipeline]]\nname = '{}'\nsource = '{}'\n{}\n{}\n", top, name, url,
                                                 settings, sinks));
  std::filesystem::rename(path("draft"), path("tailrace.toml"));
  return path("tailrace.toml");
}

void Trial::create_counters(int rows) const {
  std::string values;
  for (int id = 1; id <= rows; ++id) values += fmt::format("{}({}, 0)", id > 1 ? "," : "", id);
  sql("CREATE TABLE counters (id INT PRIMARY KEY, version INT NOT NULL); INSERT INTO counters VALUES " + values);
}

Exit Trial::command(const std::string& verb, const Words& arguments) const {
  Words words = {verb, config()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  Exit exit = run_tailrace(words);
  CHECK_FALSE(contains(exit.out + exit.err, "s3cr"));
  return exit;
}

Exit Trial::expect(int code, const std::string& verb, const Words& arguments) const {
  Exit exit = command(verb, arguments);
  INFO(verb << " " << join(arguments, " ") << "\n" << exit.out.substr(0, 2000) << exit.err);
  REQUIRE(exit.code == code);
  return exit;
}

std::unique_ptr<Process> Trial::start(const Process::Options& options) const {
  return start_tailrace({"run", config()}, options);
}

void Trial::kill_at(harness::Proxy& proxy, const std::string& text) const {
  proxy.hold_answers(true);
  const std::unique_ptr<Process> process = start();
  // Once only, since its id may then go to another process.
  proxy.before(text, [pid = process->pid(), is_alive = true]() mutable {
    if (std::exchange(is_alive, false)) kill(pid, SIGKILL);
  });
  proxy.hold_answers(false);
  const Exit exit = process->wait();
  proxy.before("", {});
  INFO(exit.err);
  REQUIRE(exit.code == 128 + SIGKILL);
}

std::string Trial::status(const std::string& pointer) const {
  return json_at(expect(0, "status", {"--json"}).out, "/sinks/0" + pointer);
}

Events Trial::events(const std::string& file) const { return parse_events(harness::read_file(path(file))); }

Events Trial::new_events() {
  const Events all = events();
  REQUIRE(all.size() >= seen_);
  return {all.begin() + static_cast<std::ptrdiff_t>(std::exchange(seen_, all.size())), all.end()};
}

void Trial::await(Process& process, const std::string& text, const std::string& file) const {
  const bool came = eventually([&] { return !process.is_running() || contains(harness::read_file(path(file)), text); });
  INFO("waiting for " << text << "\n" << process.err());
  REQUIRE(came);
  REQUIRE(process.is_running());
}

void Trial::require_replay(const Events& events) const {
  const std::string differs = difference(replay(events), select_all(host_, db_));
  INFO(differs);
  REQUIRE(differs.empty());
}

Writers::Writers(const Host& host, const std::string& db, int threads, const Write& write)
    : errors_(static_cast<std::size_t>(threads)) {
  for (std::size_t i = 0; i < errors_.size(); ++i) {
    threads_.emplace_back([this, i, write, session = std::shared_ptr(host.session(db))] {
      try {
        for (std::mt19937 random(i); !done_; ++writes_) write(*session, random);
      } catch (const std::exception& error) {
        errors_[i] = error.what();
      }
    });
  }
}

Writers::~Writers() {
  done_ = true;
  for (std::thread& thread : threads_) thread.join();
  for (const std::string& error : errors_) CHECK_THAT(error, Catch::Equals(""));
}

void Writers::await_writes(int count) const {
  const int goal = writes_ + count;
  REQUIRE(eventually([&] { return writes_ >= goal; }));
}

Writers::Write Writers::bumping(int counters) {
  return [counters](sql::Session& session, std::mt19937& random) {
    std::uniform_int_distribution<int> any(1, counters);
    session.query("BEGIN");
    // In order, so that the writers cannot deadlock among themselves.
    for (const int id : std::set{any(random), any(random), any(random)}) {
      session.query(fmt::format("UPDATE counters SET version = version + 1 WHERE id = {}", id));
    }
    session.query("DO SLEEP(0.002)");
    session.query(random() % 10 == 0 ? "ROLLBACK" : "COMMIT");
  };
}

}  // namespace tailrace::test
