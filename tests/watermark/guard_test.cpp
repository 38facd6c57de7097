#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "core/text.h"
#include "sql/address.h"
#include "sql/source.h"
#include "tests/support/portable.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

// A pipeline with a config and a state of its own, on the first one's database under another spelling.
std::unique_ptr<AnyTrial> rival_of(const AnyTrial& first, const std::string& strategy) {
  auto rival = std::make_unique<AnyTrial>(first.host(), strategy);
  rival->name = "rival";
  rival->url = strategy == "log" ? first.host().reader_url(first.db()) : first.host().owner_url(first.db());
  if (first.host().is_sqlite()) {
    std::filesystem::create_symlink(rival->url.substr(7), rival->path("link.db"));
    rival->url = "sqlite:link.db";
  } else {
    rival->url.replace(rival->url.find("127.0.0.1"), 9, "localhost");
  }
  return rival;
}

std::string as_pipeline(const AnyTrial& trial) {
  return fmt::format("[[pipeline]]\nname = '{}'\nsource = '{}'\n{}{}", trial.name, trial.url, trial.settings,
                     file_sink(trial.name));
}

}  // namespace

TEST_CASE("two strategies whose globs meet in one config are refused, and nothing is installed", "[guard]") {
  on_each({"mariadb", "postgres"}, {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.create_items(1, "orders");
    const std::unique_ptr<AnyTrial> rival = rival_of(trial, "timestamp");
    trial.settings += "tables = ['ite*']\n";
    const std::string settings = rival->settings;
    rival->settings = settings + "tables = ['*s']\n";
    trial.top = as_pipeline(*rival);
    CHECK_THAT(trial.expect(2, "run", {"--once", "--install"}).err, Contains(".items is already captured by the") &&
                                                                        Contains("of this config") &&
                                                                        Contains("leave the table out"));
    trial.expect(2, "install");
    trial.expect(2, "check");
    CHECK(trial.own_tables().empty());
    // Other tables, or the same names in another database, are no concern.
    rival->settings = settings + "tables = ['orders']\n";
    trial.top = as_pipeline(*rival);
    AnyTrial elsewhere(trial.host(), "timestamp");
    elsewhere.name = "elsewhere";
    elsewhere.create_items(1);
    trial.top += as_pipeline(elsewhere);
    trial.begin();
  });
}

TEST_CASE("a claim in the state holds while its pipeline is stopped, until it is released", "[guard]") {
  on_each(dialects(), {"timestamp"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.begin();
    const std::unique_ptr<AnyTrial> rival = rival_of(trial, "trigger");
    rival->top = fmt::format("state = '{}'\n", trial.path("state").string());
    CHECK_THAT(
        rival->expect(2, "install").err,
        Contains(R"(items is already captured by the timestamp strategy, in pipeline "p")") && Contains("uninstall"));
    CHECK(trial.own_tables().empty());
    if (trial.host().is_postgres()) {
      rival->expect(0, "position", {"drop", "--pipeline", "p"});
    } else {
      trial.expect(0, "uninstall");
    }
    rival->expect(0, "install");
    // Now the first is refused, by the claim or else by the triggers.
    CHECK_THAT(trial.once(2).err, Contains(R"(trigger strategy, in pipeline "rival")"));
    trial.expect(0, "position", {"drop", "--pipeline", "rival"});
    CHECK_THAT(trial.once(2).err, Contains(R"(trigger strategy, in pipeline "rival")") && !Contains("claimed"));
    rival->expect(0, "uninstall");
    trial.once();
  });
}

TEST_CASE("installed triggers refuse the log even to an account that cannot see them", "[guard]") {
  on_each({"mariadb", "mysql57", "mysql9"}, {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.expect(0, "install");
    CHECK_THAT(rival_of(trial, "log")->once(2).err,
               Contains(R"(items is already captured by the trigger strategy, in pipeline "p")"));
    rival_of(trial, "trigger")->begin();
  });
}

TEST_CASE("a running process refuses another strategy that has its own state, until it is killed", "[guard]") {
  on_each({"mariadb", "mysql84", "postgres", "sqlite"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.create_items(1);
    const std::unique_ptr<Process> holder = trial.start_running();
    rival_of(trial, "timestamp")->begin();
    const std::unique_ptr<AnyTrial> rival = rival_of(trial, "trigger");
    CHECK_THAT(rival->expect(2, "check").out,
               Contains("items is already captured by the timestamp strategy") && Contains("stop that process"));
    if (trial.host().is_postgres()) {
      CHECK_THAT(rival->expect(2, "run", {"--once", "--install"}).err, Contains(R"(in pipeline "p")"));
      CHECK(trial.own_tables().empty());
    }
    const std::unique_ptr<Process> waiting = start_tailrace({"run", rival->config(), "--once", "--install"});
    holder->stop(SIGKILL);
    CHECK(waiting->wait().code == 0);
  });
}

TEST_CASE("a table that comes later is guarded too", "[guard]") {
  on_each({"mysql84", "postgres"}, {"log"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.expect(0, "install");
    const std::unique_ptr<Process> process = trial.start_running();
    trial.create_items(1, "later");
    const std::unique_ptr<AnyTrial> rival = rival_of(trial, "timestamp");
    rival->settings += "tables = ['later']\n";
    CHECK(eventually(
        [&] { return contains(rival->command("check").out, "later is already captured by the log strategy"); }));
  });
}

TEST_CASE("thousands of tables take a bounded number of PostgreSQL's locks", "[guard]") {
  on_each({"postgres"}, {"timestamp"}, [](AnyTrial& trial) {
    trial.sql(
        "SELECT format('CREATE TABLE %s%s (n INT)', (ARRAY['a', 'b'])[n % 2 + 1], n) FROM generate_series(1, 2400) n "
        "\\gexec");
    const auto locks_for = [&](const char* pattern, std::size_t strategy) {
      const sql::Address address(DatabaseUrl::parse(trial.url), ".");
      auto source = address.open_source({});
      auto locks = source->locks("p", true);
      const std::vector<TableName> tables = source->tables(TableFilter({pattern}, "public"));
      locks->hold(strategy, tables);
      const std::size_t rivals = locks->rivals(strategy, tables).size();
      return std::tuple(std::move(source), rivals);
    };
    const auto [first, none] = locks_for("a*", 0);
    CHECK(none == 0);
    CHECK(trial.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "1001");
    CHECK(std::get<1>(locks_for("a2400", 1)) == 1);
    CHECK(std::get<1>(locks_for("b2399", 1)) == 0);
  });
}

}  // namespace tailrace::test
