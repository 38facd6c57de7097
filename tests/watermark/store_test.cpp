#include <sqlite3.h>

#include <catch2/catch.hpp>
#include <functional>
#include <tuple>

#include "tests/harness/process.h"
#include "tests/support/errors.h"
#include "watermark/sql_store.h"

namespace tailrace {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using test::error_of;

SinkId sink() { return {"it's :p", "a \"sink\""}; }

Checkpoint sample() {
  const Table table{
      .name = {.db = "d", .table = "t:'🙂", .schema = "s"},
      .columns = {{.name = "id", .type = "int", .kind = Kind::integer, .nullable = false},
                  {.name = "v", .type = "text", .charset = "gbk", .collation = "gbk_bin", .hidden = true}},
      .key = {{.column = 0, .descending = true}},
      .key_index = "PRIMARY",
      .transactional = false,
      .row_end = 1};
  const TableState reading{.name = table.name,
                           .shape = std::make_shared<const Table>(table),
                           .announced = ~0ULL,
                           .phase = Phase::reading,
                           .resume_key = "7",
                           .rows_read = 3,
                           .drift = "why",
                           .withheld = {"card"}};
  return {
      .position =
          {.strategy = "log",
           .mark = Mark{.server = "s", .file = "binlog.000012", .file_created = 5, .offset = 1ULL << 40U, .gtids = ""},
           .tables = TableStates({reading, {.name = {.db = "d", .table = "bare"}}})},
      .seq_limit = 1ULL << 52U,
      .receipt = "receipt",
      .filter = {"d.*"}};
}

void change_with_sql(const fs::path& file, const char* sql) {
  sqlite3* db = nullptr;
  REQUIRE(sqlite3_open(file.c_str(), &db) == SQLITE_OK);
  CHECK(sqlite3_exec(db, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  sqlite3_close(db);
}

}  // namespace

TEST_CASE("a checkpoint comes back whole, also after its tables have changed", "[store]") {
  const harness::TempDir temp;
  const fs::path folder = temp / "a b/state";
  Checkpoint saved = sample();
  const auto require_loads = [&] {
    const Checkpoint loaded = open_store(folder)->load(sink()).value_or(Checkpoint());
    CHECK(loaded.position.mark == saved.position.mark);
    CHECK(loaded.position.tables == saved.position.tables);
    CHECK(std::tie(loaded.seq_limit, loaded.receipt, loaded.filter) ==
          std::tie(saved.seq_limit, saved.receipt, saved.filter));
  };
  const std::unique_ptr<PositionStore> store = open_store(folder);
  CHECK_FALSE(store->load(sink()));
  store->save(sink(), saved);
  require_loads();
  saved.position.tables.erase({.db = "d", .table = "bare"});
  saved.position.tables.put({.name = {.db = "d", .table = "new"}, .phase = Phase::unread});
  store->save(sink(), saved);
  require_loads();
  CHECK(store->sinks() == std::vector{sink()});
  for (const fs::path& path : {folder, folder / "tailrace.db"}) {
    CHECK((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none);
  }
  store->drop(sink());
  CHECK(open_store(folder)->sinks().empty());
}

TEST_CASE("a request for a snapshot stays until the save that grants it", "[store]") {
  const std::unique_ptr<PositionStore> store = open_memory_store();
  store->request_snapshot(sink(), {{.db = "d", .table = "a"}});
  const std::vector<SnapshotRequest> granted = store->snapshot_requests(sink());
  store->request_snapshot(sink(), {{.db = "d", .table = "b"}});
  store->save(sink(), sample(), granted);
  const std::vector<SnapshotRequest> left = store->snapshot_requests(sink());
  REQUIRE(left.size() == 1);
  CHECK(left[0].table.table == "b");
}

TEST_CASE("a damaged store is never taken for a new one", "[store]") {
  const harness::TempDir folder;
  const fs::path file = folder / "tailrace.db";
  open_store(folder.path())->save(sink(), sample());
  std::string bytes = harness::read_file(file);
  SECTION("emptied") { fs::resize_file(file, 0); }
  SECTION("cut short") { fs::resize_file(file, bytes.size() / 2); }
  SECTION("overwritten") { harness::write_file(file, std::string(bytes.size(), 'x')); }
  SECTION("removed") { fs::remove(file); }
  SECTION("one digit changed") {
    harness::write_file(file, bytes.replace(bytes.find("binlog.000012"), 13, "binlog.000013"));
  }
  SECTION("a table's row lost") { change_with_sql(file, "DELETE FROM _tailrace_tables WHERE name LIKE '%bare%'"); }
  SECTION("the position's row lost") { change_with_sql(file, "DELETE FROM _tailrace_positions"); }
  SECTION("the sink's name changed") { change_with_sql(file, "UPDATE _tailrace_positions SET sink = 'other'"); }
  bytes = harness::read_file(file);
  CHECK_THAT(error_of([&] { return open_store(folder.path()); }), Contains("exit 3") && Contains("restore"));
  CHECK_THAT(error_of([&] { return inspect_store(folder.path()); }), Contains("exit 3"));
  CHECK((harness::read_file(file) == bytes));
}

TEST_CASE("a store of a later format is refused untouched", "[store]") {
  const harness::TempDir folder;
  open_store(folder.path())->save(sink(), sample());
  change_with_sql(folder / "tailrace.db", "UPDATE _tailrace_meta SET value = '2'");
  const std::string before = harness::read_file(folder / "tailrace.db");
  CHECK_THAT(error_of([&] { return open_store(folder.path()); }), Contains("exit 2") && Contains("format 2"));
  CHECK((harness::read_file(folder / "tailrace.db") == before));
}

TEST_CASE("a pipeline has one lease at a time", "[store]") {
  const harness::TempDir folder;
  const std::unique_ptr<PositionStore> one = open_store(folder.path());
  const std::unique_ptr<PositionStore> other = open_store(folder.path());
  std::unique_ptr<Lease> lease = one->lease("a");
  CHECK(other->is_leased("a"));
  CHECK_THAT(error_of([&] { return other->lease("a"); }), Contains("exit 2") && Contains("in use"));
  CHECK(other->lease("b"));
  lease.reset();
  CHECK_FALSE(other->is_leased("a"));
}

}  // namespace tailrace
