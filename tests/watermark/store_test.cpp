#include <catch2/catch.hpp>
#include <functional>
#include <tuple>

#include "tests/support/errors.h"
#include "tests/support/trial.h"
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

// A place for a store on any kind of database, and a way behind its back.
struct Site {
  StorePlace place;
  std::function<void(const std::string&)> change;
};

void on_stores(const std::function<void(const Site&)>& test) {
  test::on_hosts({"mariadb", "mysql57", "mysql84", "postgres", "sqlite"}, [&](test::Host& host) {
    const harness::TempDir temp;
    const fs::path folder = temp / "a b/state";
    const std::string db = host.create_database();
    const sql::Address address(DatabaseUrl::parse(host.is_sqlite() ? "sqlite:tailrace.db" : host.owner_url(db)),
                               folder);
    test({.place = host.is_sqlite() ? StorePlace(folder) : address, .change = [&](const std::string& sql) {
            (host.is_sqlite() ? address.open_session({}) : host.session(db))->query(sql);
          }});
  });
}

}  // namespace

TEST_CASE("a checkpoint comes back whole, also after its tables have changed", "[store]") {
  on_stores([](const Site& site) {
    Checkpoint saved = sample();
    const auto require_loads = [&] {
      const Checkpoint loaded = inspect_store(site.place)->load(sink()).value_or(Checkpoint());
      CHECK(loaded.position.mark == saved.position.mark);
      CHECK(loaded.position.tables == saved.position.tables);
      CHECK(std::tie(loaded.seq_limit, loaded.receipt, loaded.filter) ==
            std::tie(saved.seq_limit, saved.receipt, saved.filter));
      CHECK(inspect_store(site.place)->peek(sink()).value_or(Checkpoint()).position.mark == saved.position.mark);
    };
    inspect_store(site.place)->save(sink(), saved);
    const std::unique_ptr<PositionStore> store = open_store(site.place);
    CHECK_FALSE(store->load(sink()));
    CHECK_FALSE(store->peek(sink()));
    store->save(sink(), saved);
    require_loads();
    saved.position.tables.erase({.db = "d", .table = "bare"});
    saved.position.tables.put({.name = {.db = "d", .table = "new"}, .phase = Phase::unread});
    store->save(sink(), saved);
    require_loads();
    CHECK_FALSE(store->load({sink().pipeline + " ", "A \"SINK\""}));
    CHECK(store->sinks() == std::vector{sink()});
    store->drop(sink());
    CHECK(open_store(site.place)->sinks().empty());
  });
}

TEST_CASE("a request for a snapshot stays until the save that grants it", "[store]") {
  on_stores([](const Site& site) {
    const std::unique_ptr<PositionStore> store = open_store(site.place);
    store->request_snapshot(sink(), {{.db = "d", .table = "a"}});
    const std::vector<SnapshotRequest> granted = store->snapshot_requests(sink());
    store->request_snapshot(sink(), {{.db = "d", .table = "b"}});
    store->save(sink(), sample(), granted);
    const std::vector<SnapshotRequest> left = store->snapshot_requests(sink());
    REQUIRE(left.size() == 1);
    CHECK(left[0].table.table == "b");
  });
}

TEST_CASE("an outbox keeps entries of any size, notes and keys, and commits them as one", "[store]") {
  on_stores([](const Site& site) {
    const std::unique_ptr<PositionStore> store = open_store(site.place);
    const std::unique_ptr<Outbox> outbox = store->outbox(sink().pipeline);
    std::string noise(3'000'000, '\0');
    std::ranges::generate(noise, [random = std::mt19937(1)]() mutable { return static_cast<char>(random()); });
    const std::vector<std::string> keys = {std::string("\0'", 2), std::string(5000, 'k') + "1",
                                           std::string(5000, 'k') + "2", "absent"};
    Outbox::Step step{.entry = {{.body = noise}}, .notes = {{"it's", keys[0]}}};
    step.indexes[7].keys = {{keys[0], {{~0ULL, -5}}}, {keys[1], {{1, 10}}}, {keys[2], {{2, 20}}}};
    outbox->commit(step);
    outbox->commit({.entry = {{.start = {4, noise.size()}, .body = "small"}}});
    CHECK((outbox->read(0, 9, 100).size() == 1 && outbox->read(0, 4, ~0ULL).size() == 1 &&
           outbox->read(0, 9, ~0ULL).at(0).body == noise));
    CHECK(outbox->look_up(7, keys) == std::vector<std::uint64_t>{~0ULL, 1, 2, 0});
    const std::vector<std::string> first = outbox->walk(7, "", 2);
    REQUIRE(first.size() == 2);
    CHECK(
        (first[0] == keys[0] && outbox->walk(7, first[1], 9) == std::vector{first[1] == keys[1] ? keys[2] : keys[1]}));

    // The entry is there already, so nothing of this step may happen.
    step.notes["it's"] = "changed";
    step.indexes[7] = {.clear = true};
    CHECK_THAT(error_of([&] { outbox->commit(step); }), Contains("exit"));
    outbox->commit({.indexes = {{7, {.below = 10, .keys = {{keys[2], std::nullopt}}}}}});
    CHECK(outbox->look_up(7, keys) == std::vector<std::uint64_t>{0, 1, 0, 0});
    CHECK(outbox->notes().at("it's") == keys[0]);
    CHECK(store->outbox("other")->notes().empty());
    outbox->purge(4);
    CHECK(outbox->read(0, 9, ~0ULL).at(0).body == "small");
    site.change("UPDATE _tailrace_outbox SET body = 'x'");
    CHECK_THAT(error_of([&] { return outbox->read(0, 9, 1); }), Contains("exit 3"));
    outbox->destroy();
    CHECK((!outbox->first(0) && outbox->notes().empty() && outbox->walk(7, "", 1).empty()));
  });
}

TEST_CASE("a store with a row lost or changed, or of a later format, is refused", "[store]") {
  const auto [change, message] = GENERATE(table<std::string, std::string>({
      {"DELETE FROM _tailrace_tables WHERE name LIKE '%bare%'", "exit 3"},
      {"DELETE FROM _tailrace_positions", "exit 3"},
      {"UPDATE _tailrace_positions SET sink = 'other'", "exit 3"},
      {"DROP TABLE _tailrace_tables", "exit 3"},
      {"DROP TABLE _tailrace_meta", "exit 3"},
      {"UPDATE _tailrace_meta SET value = '2'", "exit 2: the state in"},
  }));
  on_stores([&, &sql = change, &expected = message](const Site& site) {
    open_store(site.place)->save(sink(), sample());
    site.change(sql);
    CHECK_THAT(error_of([&] { return open_store(site.place); }), Contains(expected) && !Contains("s3cr"));
    CHECK_THAT(error_of([&] { return inspect_store(site.place); }), Contains(expected));
  });
}

TEST_CASE("a damaged file is never taken for a new store, and is left as it is", "[store]") {
  const harness::TempDir temp;
  const fs::path folder = temp / "state";
  const fs::path file = folder / "tailrace.db";
  open_store(folder)->save(sink(), sample());
  for (const fs::path& path : {folder, file}) {
    CHECK((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none);
  }
  std::string bytes = harness::read_file(file);
  SECTION("emptied") { fs::resize_file(file, 0); }
  SECTION("cut short") { fs::resize_file(file, bytes.size() / 2); }
  SECTION("overwritten") { harness::write_file(file, std::string(bytes.size(), 'x')); }
  SECTION("removed") { fs::remove(file); }
  SECTION("one digit changed") {
    harness::write_file(file, bytes.replace(bytes.find("binlog.000012"), 13, "binlog.000013"));
  }
  bytes = harness::read_file(file);
  CHECK_THAT(error_of([&] { return open_store(folder); }), Contains("exit 3") && Contains("restore"));
  CHECK_THAT(error_of([&] { return inspect_store(folder); }), Contains("exit 3"));
  CHECK((harness::read_file(file) == bytes));
}

TEST_CASE("a pipeline has one lease at a time", "[store]") {
  on_stores([](const Site& site) {
    const std::unique_ptr<PositionStore> one = open_store(site.place);
    const std::unique_ptr<PositionStore> other = open_store(site.place);
    std::unique_ptr<Lease> lease = one->lease("a");
    CHECK(other->is_leased("a"));
    CHECK_THAT(error_of([&] { return other->lease("a"); }), Contains("exit 2") && Contains("in use"));
    CHECK(other->lease("b"));
    lease.reset();
    CHECK_FALSE(other->is_leased("a"));
  });
}

TEST_CASE("a process whose lease was taken while it was cut off moves no position", "[store]") {
  test::on_hosts({"postgres"}, [](test::Host& host) {
    const std::string db = host.create_database();
    const sql::Address address(DatabaseUrl::parse(host.owner_url(db)), ".");
    const auto cut_off = [&] {
      host.session(db)->query("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'owner'");
    };
    const std::unique_ptr<PositionStore> store = open_store(address);
    const std::unique_ptr<Lease> lease = store->lease(sink().pipeline);
    const auto save = [&] { return error_of([&] { store->save(sink(), sample()); }); };
    cut_off();
    CHECK_THAT(save(), Contains("exit 4"));
    CHECK(save() == "no error");
    cut_off();
    {
      const std::unique_ptr<PositionStore> other = open_store(address);
      CHECK(other->lease(sink().pipeline));
    }
    CHECK_THAT(save(), Contains("exit 4"));
    CHECK_THAT(save(), Contains("exit 2") && Contains("in use"));
  });
}

}  // namespace tailrace
