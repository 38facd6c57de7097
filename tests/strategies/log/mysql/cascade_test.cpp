#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <tuple>
#include <utility>

#include "core/text.h"
#include "tests/harness/proxy.h"
#include "tests/support/trial.h"

namespace tailrace::test {
namespace {

constexpr const char* family = R"(
  CREATE TABLE top (id INT PRIMARY KEY, note TEXT, code VARCHAR(9) NOT NULL UNIQUE);
  CREATE TABLE middle (id INT PRIMARY KEY, top INT, CONSTRAINT up FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE);
  CREATE TABLE c_leaf (id INT PRIMARY KEY, middle INT,
    CONSTRAINT `le``af` FOREIGN KEY (middle) REFERENCES middle (id) ON DELETE SET NULL);
  CREATE TABLE c_coded (id INT PRIMARY KEY, code VARCHAR(9), FOREIGN KEY (code) REFERENCES top (code) ON UPDATE CASCADE);
  CREATE TABLE c_plain (id INT PRIMARY KEY, a INT);
  INSERT INTO top VALUES (1, '', 'a'), (2, '', 'b'), (3, '', 'c'), (4, '', 'd'), (5, '', 'e'), (6, '', 'f');
  INSERT INTO middle VALUES (1, 1), (2, 2), (3, 3); INSERT INTO c_leaf VALUES (1, 1), (2, 2), (3, 3);
  INSERT INTO c_coded VALUES (1, 'f');)";

std::string drifting_after(Trial& trial, const std::string& script) {
  trial.sql(script);
  trial.once();
  std::vector<std::string> tables;
  for (const Event& event : trial.new_events()) {
    if (event.op == "drift") tables.push_back(event.table);
  }
  return join(tables, " ");
}

}  // namespace

TEST_CASE("a parent's change that can set off a cascade is an unlogged change of the tables below", "[cascade]") {
  on_servers({"mariadb", "mysql57", "mysql84"}, [](Server& server) {
    Trial trial(server, "tables = ['c_*']");
    CHECK(drifting_after(trial, family).empty());
    CHECK(drifting_after(trial, R"(
      INSERT INTO top VALUES (7, '', 'g'); UPDATE top SET note = 'x'; UPDATE top SET id = 8 WHERE id = 7;
      UPDATE middle SET top = NULL WHERE id = 3; DELETE FROM c_leaf WHERE id = 3;
      SET binlog_row_image = MINIMAL; UPDATE top SET note = 'y'; SET binlog_row_image = FULL;
      XA START 'no'; DELETE FROM top WHERE id = 1; XA END 'no'; XA PREPARE 'no'; XA ROLLBACK 'no';
      SET foreign_key_checks = 0; DELETE FROM top WHERE id = 8)")
              .empty());
    CHECK(drifting_after(trial, "BEGIN; DELETE FROM top WHERE id = 1; DELETE FROM top WHERE id = 4; COMMIT") ==
          "c_leaf");
    CHECK_THAT(trial.events().back().line, Catch::Contains("le`af"));
    CHECK(drifting_after(trial, "UPDATE top SET code = 'F' WHERE id = 6") == "c_coded");
    CHECK(drifting_after(trial, "XA START 'y'; DELETE FROM middle; XA END 'y'; XA PREPARE 'y'; XA COMMIT 'y'") ==
          "c_leaf");
    CHECK(drifting_after(trial, "SET binlog_format = STATEMENT; DELETE FROM top WHERE id = 5") == "c_coded c_leaf");
  });
}

TEST_CASE("a cascade counts from the statement that adds its key, however far behind the reader is", "[cascade]") {
  on_servers({"mariadb", "mysql84"}, [](Server& server) {
    Trial trial(server, "tables = ['c_*']");
    CHECK(drifting_after(trial, family).empty());
    CHECK(drifting_after(trial, R"(
      CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3); DELETE FROM p WHERE id = 1;
      ALTER TABLE c_plain ADD CONSTRAINT late FOREIGN KEY (a) REFERENCES p (id) ON DELETE CASCADE)")
              .empty());
    CHECK(drifting_after(trial, R"(
      RENAME TABLE p TO q; DELETE FROM q WHERE id = 2; RENAME TABLE q TO p; ALTER TABLE c_plain DROP FOREIGN KEY late;
      DELETE FROM p)") == "c_plain");
    CHECK(drifting_after(trial, R"(
      INSERT INTO p VALUES (1); ALTER TABLE c_plain ADD CONSTRAINT brief FOREIGN KEY (a) REFERENCES p (id) ON DELETE CASCADE;
      DELETE FROM p; ALTER TABLE c_plain DROP FOREIGN KEY brief)") == "c_plain");
    CHECK(drifting_after(trial, R"(
      ALTER TABLE top ADD extra INT FIRST; UPDATE top SET extra = 1; ALTER TABLE top DROP note; UPDATE top SET extra = 2)")
              .empty());
  });
}

TEST_CASE("a cascade has the table read again, or stops the pipeline, unless the server logs it", "[cascade]") {
  on_servers({"mariadb", "mysql9"}, [](Server& server) {
    Trial trial(server, "on_unlogged_change = 'stop'");
    CHECK(drifting_after(trial, family).empty());
    trial.sql(
        "INSERT INTO c_plain VALUES (1, 1); DELETE FROM top WHERE id = 1; UPDATE top SET code = 'z' WHERE id = 6");
    for (int run = 0; run < 3; ++run) trial.once(server.kind() == "mysql9" ? 0 : 3);
    CHECK(std::ranges::count(trial.new_events(), "c", &Event::op) == 1);
    trial.settings = "on_unlogged_change = 'reread'";
    trial.once();
    trial.require_replay();
  });
}

TEST_CASE("a delete that MariaDB logs as an update sets off a cascade, also from another database", "[cascade]") {
  on_servers({"mariadb"}, [](Server& server) {
    const Trial other(server);
    other.sql("CREATE TABLE p (id INT PRIMARY KEY, n INT) WITH SYSTEM VERSIONING; INSERT INTO p VALUES (1, 0), (2, 0)");
    Trial trial(server);
    const std::string parent = other.db() + ".p";
    CHECK(drifting_after(trial, fmt::format("CREATE TABLE c (id INT PRIMARY KEY REFERENCES {} (id) ON DELETE CASCADE);"
                                            "INSERT INTO c VALUES (1), (2)",
                                            parent))
              .empty());
    CHECK(drifting_after(trial, "DELETE FROM " + parent + " WHERE id = 1") == "c");
  });
}

TEST_CASE("a cascade is still told after a reader has failed amid its transaction's batches", "[cascade]") {
  on_servers({"mariadb"}, [](Server& server) {
    harness::Proxy proxy(server.port());
    Trial trial(server, "tables = ['c_*']\nsnapshot = 'never'");
    trial.url = server.url(trial.db(), proxy.port()) + "?ssl-mode=disabled";
    trial.sql("CREATE TABLE c_big (id INT PRIMARY KEY, v TEXT); CREATE TABLE c_late (v TEXT CHARSET koi8r)");
    CHECK(drifting_after(trial, family).empty());
    // The character set is asked for when its first text is decoded.
    proxy.before("koi8r", [&, done = false]() mutable {
      if (std::exchange(done, true)) return;
      const std::unique_ptr<mysql::Session> root = server.connect();
      for (const auto& row : root->query("SELECT id FROM information_schema.processlist WHERE user = 'reader'").rows)
        std::ignore = root->try_query("KILL " + row[0]);
    });
    // Only the statements with UUID() are logged as rows.
    trial.sql(R"(
      SET binlog_format = MIXED; BEGIN; DELETE FROM middle WHERE id = 1;
      INSERT INTO c_big SELECT seq, REPEAT(UUID(), 1000) FROM seq_1_to_100;
      INSERT INTO c_late VALUES (CONCAT('ж', LEFT(UUID(), 1))); COMMIT)");
    CHECK_THAT(trial.once().err, Catch::Contains("trying again"));
    const Event last = trial.events().back();
    CHECK(last.op + " " + last.table == "drift c_leaf");
  });
}

TEST_CASE("a cascade that is added while capturing is named", "[cascade]") {
  on_servers({"mariadb", "mysql84"}, [](Server& server) {
    Trial trial(server, "tables = ['c_plain']");
    trial.sql(family);
    const std::unique_ptr<Process> run = trial.start();
    trial.await(*run, "snapshot_end");
    trial.sql("DELETE FROM top WHERE id = 4");
    trial.sql("ALTER TABLE c_plain ADD CONSTRAINT late FOREIGN KEY (a) REFERENCES top (id) ON DELETE CASCADE");
    CHECK(eventually([&] { return contains(run->err(), R"("late" (ON DELETE CASCADE))"); }));
    trial.sql("DELETE FROM top WHERE id = 5");
    trial.await(*run, "drift");
    CHECK(ops_of(trial.events()) == "ddl snapshot_end drift");
  });
}

}  // namespace tailrace::test
