#pragma once

#include <functional>
#include <string>

#include "tests/support/trial.h"

// Trials that read the same for every strategy and database.
namespace tailrace::test {

// A trial by any strategy, with an account that suits it. On SQLite there is no log.
class AnyTrial : public Trial {
 public:
  AnyTrial(Host& host, std::string strategy, const std::string& more_settings = "");

  [[nodiscard]] const std::string& strategy() const { return strategy_; }

  // An expression for the time, and a type for it.
  [[nodiscard]] std::string now() const;
  [[nodiscard]] std::string stamp_type() const;

  // `NAME (id, version, note, updated_at)`, with ids from 1, every version 0, and an index on the stamp and the id.
  // Servers keep the stamp themselves.
  void create_items(int rows, const std::string& table = "items") const;
  // Raises the versions.
  [[nodiscard]] std::string bump(const std::string& where, const std::string& table = "items") const;
  [[nodiscard]] std::string insert(int id, const std::string& table = "items") const;
  // Transactions that raise three of the items, and sometimes roll back.
  [[nodiscard]] Writers::Write bumping(int items) const;

  // Installs, and runs once.
  Exit begin() const { return expect(0, "run", {"--once", "--install"}); }
  // Starts it, and waits until it has made a first step.
  [[nodiscard]] std::unique_ptr<Process> start_running() const;
  // Requires that replaying comes to give the database's rows while `process` runs.
  void await_replay(Process& process) const;
  // tailrace's own tables in the source, or its triggers.
  [[nodiscard]] Words own_tables() const;
  [[nodiscard]] Words own_triggers() const;
  [[nodiscard]] std::string drop_trigger(const std::string& trigger, const std::string& table) const;

 private:
  std::string strategy_;
};

// Runs `test` as a section for each of the strategies that each kind has.
void on_each(const Kinds& kinds, const Words& strategies, const std::function<void(AnyTrial&)>& test);

// A table of the numbers n from 1.
[[nodiscard]] std::string numbers(int count);

// A file sink of that name, which writes to NAME.jsonl.
[[nodiscard]] std::string file_sink(const std::string& name);

// Requires that each item's version rises from event to event: with `by_one` from 0 and by one, or else never falls.
void require_rising_versions(const Events& events, bool by_one);

}  // namespace tailrace::test
