#include <catch2/catch.hpp>

#include "core/text.h"
#include "tests/support/trial.h"

namespace tailrace::test {

TEST_CASE("an excluded column stays out under a new name, and in a renamed table", "[ddl]") {
  on_servers({"mariadb", "mysql84"}, [](Server& server) {
    Trial trial(server, "[pipeline.table.t]\nexclude_columns = ['card']");
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY, card TEXT); INSERT INTO t VALUES (1, 'secret')");
    trial.once();
    trial.sql("ALTER TABLE t CHANGE card pan TEXT; INSERT INTO t VALUES (2, 'secret')");
    trial.once();
    trial.sql("RENAME TABLE t TO u; INSERT INTO u VALUES (3, 'secret')");
    trial.once();
    trial.expect(0, "snapshot", {"u"});
    trial.once();
    const Events events = trial.events();
    CHECK(afters_of(events, "c") == Words{R"({"id":2})", R"({"id":3})"});
    CHECK(afters_of(events, "r").size() == 4);
    for (const Event& event : events) CHECK_FALSE(contains(event.line, "secret"));
  });
}

TEST_CASE("a rule that follows a rename before the sink has is refused, until it has both names", "[ddl]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server, "[pipeline.table.t]\nexclude_columns = ['card']");
    trial.sql("CREATE TABLE t (id INT PRIMARY KEY, card TEXT)");
    trial.once();
    trial.sql("INSERT INTO t VALUES (1, 'secret'); ALTER TABLE t CHANGE card pan TEXT");
    trial.settings = "[pipeline.table.t]\nexclude_columns = ['pan']";
    CHECK_THAT(trial.once(2).err, Catch::Contains(R"(no rule excludes "card")"));
    for (const std::string names : {"'card', 'pan'", "'pan'"}) {
      trial.settings = "[pipeline.table.t]\nexclude_columns = [" + names + "]";
      trial.once();
    }
    CHECK(afters_of(trial.events(), "c") == Words{R"({"id":1})"});
  });
}

TEST_CASE("a table that is renamed across a sink's own filter comes whole, or is gone", "[ddl]") {
  on_servers({"mariadb"}, [](Server& server) {
    Trial trial(server);
    trial.sinks += "tables = ['in_*']\n";
    trial.sql("CREATE TABLE outside (id INT PRIMARY KEY); INSERT INTO outside VALUES (1), (2)");
    trial.once();
    trial.sql("RENAME TABLE outside TO in_side; INSERT INTO in_side VALUES (3)");
    trial.once();
    trial.require_replay();
    trial.sql("RENAME TABLE in_side TO outside");
    trial.once();
    CHECK(trial.events().back().table == "in_side");
    CHECK(replay(trial.events()).empty());
  });
}

}  // namespace tailrace::test
