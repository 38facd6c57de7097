#include "tests/support/portable.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <set>

#include "core/text.h"

namespace tailrace::test {
namespace {

Words first_column(const sql::Result& result) {
  Words words;
  for (const auto& row : result.rows) words.push_back(row[0]);
  return words;
}

}  // namespace

AnyTrial::AnyTrial(Host& host, std::string strategy, const std::string& more_settings)
    : Trial(host), strategy_(std::move(strategy)) {
  settings = fmt::format("strategy = '{}'\n{}{}\n", strategy_,
                         strategy_ == "timestamp" ? "poll_interval = '50ms'\n" : "", more_settings);
  if (strategy_ != "log" || host.is_postgres()) url = host.owner_url(db());
}

std::string AnyTrial::now() const {
  if (host().is_sqlite()) return "strftime('%Y-%m-%d %H:%M:%f', 'now')";
  return host().is_postgres() ? "now()" : "NOW()";
}

std::string AnyTrial::stamp_type() const {
  if (host().is_sqlite()) return "TEXT";
  return host().is_postgres() ? "timestamptz" : "TIMESTAMP NULL";
}

std::string numbers(int count) {
  const auto digit = [](int value) { return fmt::format("SELECT {} AS d", value); };
  const std::string digits = join_each(std::array{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, " UNION ALL ", digit);
  std::string sum = "1";
  Words tables;
  for (int weight = 1; weight < count || tables.empty(); weight *= 10) {
    sum += fmt::format(" + {0} * d{0}.d", weight);
    tables.push_back(fmt::format("({}) d{}", digits, weight));
  }
  return fmt::format("(SELECT n FROM (SELECT {} AS n FROM {}) every WHERE n <= {}) numbers", sum, join(tables, ", "),
                     count);
}

void AnyTrial::create_items(int rows, const std::string& table) const {
  std::string script = fmt::format(
      "CREATE TABLE {0} (id INT PRIMARY KEY, version INT NOT NULL, note VARCHAR(40), updated_at {1}{2}); CREATE INDEX "
      "{0}_by_stamp ON {0} (updated_at, id);"
      "INSERT INTO {0} SELECT n, 0, NULL, {3} FROM {4} ORDER BY n;",
      table, stamp_type(), host().is_mysql_family() ? " DEFAULT NULL ON UPDATE CURRENT_TIMESTAMP" : "", now(),
      numbers(rows));
  if (host().is_postgres() && strategy_ == "timestamp") {
    script += fmt::format(
        "CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at = now(); RETURN "
        "NEW; END';"
        "CREATE TRIGGER stamp BEFORE UPDATE ON {} FOR EACH ROW EXECUTE FUNCTION stamp();",
        table);
  }
  sql(script);
}

std::string AnyTrial::bump(const std::string& where, const std::string& table) const {
  return fmt::format("UPDATE {} SET version = version + 1, updated_at = {} WHERE {};", table, now(), where);
}

std::string AnyTrial::insert(int id, const std::string& table) const {
  return fmt::format("INSERT INTO {} (id, version, updated_at) VALUES ({}, 0, {});", table, id, now());
}

Writers::Write AnyTrial::bumping(int items) const {
  return [this, items](sql::Session& session, std::mt19937& random) {
    std::uniform_int_distribution<int> any(1, items);
    session.query(host().is_sqlite() ? "BEGIN IMMEDIATE" : "BEGIN");
    // In order, so that the writers cannot deadlock among themselves.
    for (const int id : std::set{any(random), any(random), any(random)})
      session.query(bump(fmt::format("id = {}", id)));
    // The work that an application does before its commit, and between two transactions.
    std::this_thread::sleep_for(Duration(random() % 40 == 0 ? 80 : 0));
    session.query(random() % 10 == 0 ? "ROLLBACK" : "COMMIT");
    std::this_thread::sleep_for(Duration(3));
  };
}

std::unique_ptr<Process> AnyTrial::start_running() const {
  std::unique_ptr<Process> process = start();
  const bool has_started = eventually([&] { return !process->is_running() || contains(process->err(), "starts at"); });
  INFO(process->err());
  REQUIRE((has_started && process->is_running()));
  return process;
}

void AnyTrial::await_replay(Process& process) const {
  std::string differs;
  const bool agrees = eventually([&] {
    const std::string lines = harness::read_file(path("events.jsonl"));
    differs = difference(replay(parse_events(lines.substr(0, lines.rfind('\n') + 1))), select_all(host(), db()));
    return differs.empty() || !process.is_running();
  });
  INFO(differs << "\n" << process.err());
  REQUIRE((agrees && process.is_running()));
}

Words AnyTrial::own_tables() const {
  const std::string all =
      host().is_sqlite()
          ? "SELECT name FROM sqlite_schema WHERE type = 'table'"
          : fmt::format(
                "SELECT table_name AS name FROM information_schema.tables WHERE table_schema IN ('public', '{}')",
                db());
  return first_column(
      host().session(db())->query("SELECT name FROM (" + all + ") t WHERE name LIKE '%tailrace%' ORDER BY name"));
}

Words AnyTrial::own_triggers() const {
  std::string all =
      fmt::format("SELECT trigger_name AS name FROM information_schema.triggers WHERE trigger_schema = '{}'", db());
  if (host().is_sqlite()) all = "SELECT name FROM sqlite_schema WHERE type = 'trigger'";
  if (host().is_postgres()) all = "SELECT tgname AS name FROM pg_trigger UNION ALL SELECT proname FROM pg_proc";
  return first_column(
      host().session(db())->query("SELECT name FROM (" + all + ") t WHERE name LIKE '%tailrace%' ORDER BY name"));
}

std::string AnyTrial::drop_trigger(const std::string& trigger, const std::string& table) const {
  return fmt::format("DROP TRIGGER {}{};", trigger, host().is_postgres() ? " ON " + table : "");
}

void on_each(const Kinds& kinds, const Words& strategies, const std::function<void(AnyTrial&)>& test) {
  on_hosts(kinds, [&](Host& host) {
    for (const std::string& strategy : strategies) {
      if (strategy == "log" && host.is_sqlite()) continue;
      DYNAMIC_SECTION(strategy) {
        AnyTrial trial(host, strategy);
        test(trial);
        // Every look for triggers goes through all that the server has.
        if (host.is_mysql_family()) trial.sql("DROP DATABASE " + trial.db());
      }
    }
  });
}

std::string file_sink(const std::string& name) {
  return fmt::format("[[pipeline.sink]]\nname = '{0}'\ntype = 'file'\npath = '{0}.jsonl'\n", name);
}

void require_rising_versions(const Events& events, bool by_one) {
  std::map<std::string, int> last;
  for (const Event& event : events) {
    if (event.after == "null") continue;
    const int version = std::stoi(json_at(event.after, "/version"));
    const int before = std::exchange(last.try_emplace(event.table + event.key, -1).first->second, version);
    if (by_one ? version != before + 1 : version < before) FAIL("after version " << before << " comes " << event.line);
  }
}

}  // namespace tailrace::test
