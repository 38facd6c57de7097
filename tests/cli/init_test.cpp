#include <catch2/catch.hpp>

#include "tests/support/portable.h"

namespace tailrace::test {
namespace {

using Catch::Contains;

// The config that it prints, which must run and give every row.
std::string working_config(const std::string& url, const Words& flags = {}) {
  Words command = {"init", url};
  command.insert(command.end(), flags.begin(), flags.end());
  const Exit init = run_tailrace(command);
  INFO(init.out << init.err);
  REQUIRE(init.code == 0);
  const harness::TempDir folder;
  harness::write_file(folder / "c.toml", init.out);
  const Exit run = run_tailrace({"run", folder / "c.toml", "--once", "--install"});
  INFO(run.err);
  REQUIRE(run.code == 0);
  CHECK_THAT(run.out, Contains(R"("op":"r")"));
  REQUIRE(run_tailrace({"uninstall", folder / "c.toml"}).code == 0);
  return init.out;
}

}  // namespace

TEST_CASE("init answers for each table, and prints a config that works", "[init]") {
  on_each(dialects(), {"trigger"}, [](AnyTrial& trial) {
    trial.create_items(1);
    const std::string odd = "a.b* ${x} 'q'";
    trial.sql("CREATE TABLE " + (trial.host().is_mysql_family() ? "`" + odd + "`" : '"' + odd + '"') +
              " (id INT PRIMARY KEY)");
    const std::string owner = trial.host().owner_url(trial.db());
    // Only on PostgreSQL may that account read the log.
    const auto without_log = [&](Words flags) {
      if (trial.host().is_postgres()) flags.insert(flags.end(), {"--log", "no"});
      return working_config(owner, flags);
    };
    CHECK_THAT(without_log({}), Contains(".items: trigger") && Contains("Can the log be read? No") &&
                                    Contains("max_backlog") &&
                                    Contains("Is there an indexed update stamp? Yes: \"updated_at\""));
    CHECK_THAT(without_log({"--deletes", "no"}), Contains(".items: timestamp") && Contains(odd + ": trigger"));
    CHECK_THAT(without_log({"--triggers", "no"}),
               Contains("hard_deletes = true") && Contains(odd + ": no strategy fits"));
    CHECK(run_tailrace({"init", owner, "--log", "no", "--triggers", "no", "--table", "a*"}).code == 2);
    CHECK_THAT(run_tailrace({"init", owner, "--column", "nope"}).err, Contains("no table has a column"));
    CHECK(trial.own_tables().empty());
    if (trial.host().is_sqlite()) return;
    const std::string reader = trial.host().reader_url(trial.db());
    if (trial.host().is_postgres()) {
      CHECK_THAT(working_config(reader, {"--table", "items", "--log", "no"}), Contains(".items: timestamp"));
    } else {
      CHECK_THAT(working_config(reader, {"--table", "items"}), Contains(".items: log"));
    }
  });
}

TEST_CASE("init takes PostgreSQL's log for the tables that can be published", "[init]") {
  on_each({"postgres"}, {"log"}, [](AnyTrial& trial) {
    trial.create_items(1);
    trial.sql("CREATE TABLE bag (n int)");
    CHECK_THAT(working_config(trial.url), Contains(".items: log") && Contains(".bag: trigger") &&
                                              Contains("REPLICA IDENTITY FULL") &&
                                              Contains("\"log\"\ntables = [\"public.items\"]\nmax_backlog"));
  });
}

}  // namespace tailrace::test
