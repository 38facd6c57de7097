#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "tests/engine/handover_trial.h"
#include "tests/harness/proxy.h"

namespace tailrace::test::whole_rows {
namespace {

using Json = nlohmann::ordered_json;

// The events as a sink takes them that cannot patch a row: a change that lacks values only removes it.
Events without_patches(Events events) {
  std::map<std::string, Json> columns;
  for (Event& event : events) {
    if (event.op == "ddl") columns[event.table] = Json::parse(event.line).at("schema").at("columns");
    if (event.op != "c" && event.op != "u") continue;
    Json known = event.before == "null" ? Json::object() : Json::parse(event.before);
    known.update(Json::parse(event.after));
    Json row;
    for (const Json& column : columns.at(event.table)) {
      const auto name = column.at("name").get<std::string>();
      if (known.contains(name)) row[name] = known[name];
    }
    event.after = row.dump();
    if (row.size() < columns.at(event.table).size()) event.op = "d";
  }
  return events;
}

void require_whole_rows(const Trial& trial) {
  trial.require_replay(without_patches(trial.events()));
  trial.require_replay();
}

// `docs`, whose updates leave `body` out of the log after leave_out().
void create_docs(AnyTrial& trial, int rows, const std::string& more_columns = "") {
  const bool is_postgres = trial.host().is_postgres();
  trial.sinks += "whole_rows = true\n";
  trial.sql(
      fmt::format("CREATE TABLE docs (id INT PRIMARY KEY, n INT, body TEXT{}); {}"
                  "INSERT INTO docs (id, n, body) SELECT n, 0, CONCAT(n, REPEAT('x', 3000)) FROM {}",
                  more_columns, is_postgres ? "ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;" : "", numbers(rows)));
}

std::string leave_out(const Trial& trial, const std::string& image = "MINIMAL") {
  return trial.host().is_postgres() ? "SELECT 1;" : fmt::format("SET binlog_row_image = {};", image);
}

Writers::Write updating(const Trial& trial, const std::string& image, unsigned rows) {
  return [setting = leave_out(trial, image), rows](sql::Session& session, std::mt19937& random) {
    session.query(setting);
    session.query(fmt::format("UPDATE docs SET n = n + 1 WHERE id IN (1, {})", random() % rows));
    session.query(fmt::format("UPDATE docs SET id = -id WHERE id = {}", 2 + (random() % rows)));
    std::this_thread::sleep_for(Duration(2));
  };
}

}  // namespace

TEST_CASE("a sink that needs whole rows gets an `r` for each change that lacks values", "[whole]") {
  on_each({"mysql57", "mysql84", "mariadb", "postgres"}, {"log"}, [](AnyTrial& trial) {
    create_docs(trial, 6);
    trial.sql(fmt::format(
        "CREATE TABLE bag (n INT, body TEXT); {} INSERT INTO bag VALUES (0, REPEAT('x', 3000))",
        trial.host().is_postgres() ? "ALTER TABLE bag ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;" : ""));
    trial.begin();
    static_cast<void>(trial.new_events());
    trial.sql(leave_out(trial) + "UPDATE docs SET n = 1 WHERE id IN (1, 2); UPDATE docs SET id = 30 WHERE id = 3;" +
              "DELETE FROM docs WHERE id = 2; UPDATE bag SET n = 1;" + leave_out(trial, "NOBLOB") +
              "UPDATE docs SET n = 1 WHERE id = 4; UPDATE bag SET n = 2; UPDATE docs SET body = 'new' WHERE id = 5");
    trial.once();
    CHECK(afters_of(trial.new_events(), "r").size() == 3);
    require_whole_rows(trial);
  });
}

TEST_CASE("rows are whole through a snapshot, restarts and a handover, while they change", "[whole]") {
  handover::on_movers({"mariadb", "postgres"}, [](handover::MovingTrial& trial) {
    create_docs(trial, 800);
    {
      const Writers writers(trial.host(), trial.db(), 1, updating(trial, "MINIMAL", 800));
      writers.await_writes(1);
      trial.begin_by("log");
      writers.await_writes(20);
      trial.once();
    }
    {
      // Triggers would mend a row that changes after the cut, so each changes only once.
      const Writers writers(trial.host(), trial.db(), 1, [&](sql::Session& session, std::mt19937& /*random*/) {
        session.query(leave_out(trial));
        session.query("UPDATE docs SET n = -1 WHERE id = " +
                      session.value("SELECT coalesce(min(id), 0) FROM docs WHERE n >= 0"));
        std::this_thread::sleep_for(Duration(10));
      });
      writers.await_writes(5);
      trial.move_to("trigger");
    }
    trial.once();
    require_whole_rows(trial);
  });
}

TEST_CASE("a row that changes during every read of it still comes whole", "[whole]") {
  // With NOBLOB on MariaDB, and with a generated column, the change may also be to values that it does not give.
  const bool hides_changes = GENERATE(false, true);
  on_each({"mariadb", "postgres"}, {"log"}, [&](AnyTrial& trial) {
    const bool is_postgres = trial.host().is_postgres();
    create_docs(trial, 1, is_postgres && hides_changes ? ", twice INT GENERATED ALWAYS AS (2 * n) STORED" : "");
    trial.begin();
    static_cast<void>(trial.new_events());
    const std::string direct = trial.url;
    harness::Proxy proxy(port_of(trial.host()));
    trial.url = through(trial.url, trial.host(), proxy.port()) + "?ssl-mode=disabled";

    const std::unique_ptr<sql::Session> writer = trial.host().session(trial.db());
    writer->query(leave_out(trial, hides_changes ? "NOBLOB" : "MINIMAL"));
    const auto update = [&] { writer->query("UPDATE docs SET n = n + 1"); };
    update();
    // Each read is followed by a question for the log's end.
    proxy.before(is_postgres ? "pg_current_wal_insert_lsn" : "MASTER STATUS", update);
    trial.once();
    proxy.before("", nullptr);
    const Words rows = afters_of(trial.new_events(), "r");
    REQUIRE_FALSE(rows.empty());
    CHECK(json_at(rows.front(), "/n") != "0");
    trial.url = direct;
    trial.once();
    require_whole_rows(trial);
  });
}

TEST_CASE("by triggers, rows are whole although a column comes and goes", "[whole]") {
  on_each({"mysql84", "postgres", "sqlite"}, {"trigger", "timestamp"}, [](AnyTrial& trial) {
    trial.sinks += "whole_rows = true\n";
    trial.create_items(4);
    trial.begin();
    trial.sql(trial.bump("id = 1") + "ALTER TABLE items ADD extra INT DEFAULT 5;" + trial.bump("id = 2"));
    trial.begin();
    require_whole_rows(trial);
    // SQLite refuses to drop a column that a trigger names.
    if (trial.host().is_sqlite()) return;
    trial.sql(trial.bump("id = 1") + "ALTER TABLE items DROP COLUMN note;" + trial.bump("id = 3") + trial.insert(5));
    trial.begin();
    require_whole_rows(trial);
  });
}

}  // namespace tailrace::test::whole_rows
