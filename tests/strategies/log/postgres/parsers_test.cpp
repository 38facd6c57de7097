#include <catch2/catch.hpp>

#include "core/text.h"
#include "strategies/log/postgres/numbering.h"
#include "strategies/log/postgres/row_plan.h"
#include "tests/support/errors.h"

namespace tailrace::test::wal {
namespace {

namespace pgoutput = postgres::pgoutput;

std::string bytes_from(std::string hex) {
  std::erase(hex, ' ');
  return from_hex(hex).value_or("");
}

// "1:id 3:b" has two columns, with their numbers.
postgres::Definition definition(std::string_view columns, int last_number) {
  postgres::Definition table{.layout = {.last_number = last_number}};
  for (const std::string_view column : split(columns, ' ')) {
    table.shape.columns.push_back({.name = std::string(column.substr(2))});
    table.layout.attributes.push_back({.number = column[0] - '0', .version = 100});
  }
  return table;
}

}  // namespace

TEST_CASE("LSNs and transaction ids are read, also where ids wrap around", "[wal][parsers]") {
  CHECK(postgres::parse_lsn("16/b374D848") == 0x16'B374'D848U);
  CHECK(postgres::lsn_text(0x16'0000'0848U) == "16/848");
  for (const char* bad : {"", "16", "/1", "1/2/3", "1/100000000", "-1/0", "1/0'"})
    CHECK_FALSE(postgres::parse_lsn(bad));
  const postgres::Visibility visibility("4294967290:4294967301:4294967290,4294967299");
  for (const postgres::Xid xid : {4294967289U, 4294967295U, 4U}) CHECK(visibility.sees(xid));
  for (const postgres::Xid xid : {4294967290U, 3U, 5U, 1000U}) CHECK_FALSE(visibility.sees(xid));
  CHECK_THAT(error_of([] { return postgres::Visibility("1:x:"); }), Catch::StartsWith("exit 3"));
}

TEST_CASE("an update is decoded by name, and every cut of a message is an error", "[wal][parsers]") {
  const std::string described = bytes_from(
      "52 00004000 7000 7400 64 0003 01 696400 00000017 ffffffff"
      "00 7800 00000019 ffffffff 00 62696700 00000019 ffffffff");
  const std::string update = bytes_from("55 00004000 4b 0003 74 00000001 31 6e 6e 4e 0003 74 00000001 32 6e 75");
  const Table table{.columns = {{.name = "big"}, {.name = "id", .kind = Kind::integer}, {.name = "x"}},
                    .key = {{.column = 1}}};
  const postgres::RowPlan plan(pgoutput::parse_relation(described),
                               std::make_shared<const Projection>(Projection{.table = table}));
  Arena arena;
  const auto decode = [&](std::string_view message) {
    return plan.decode(pgoutput::Type::update, pgoutput::parse_change(message), postgres::RowPlan::OldNulls::as_marked,
                       arena);
  };
  const postgres::RowPlan::Rows rows = decode(update);
  CHECK((rows.before[1].as_int64() == 1 && rows.before[2].is_absent()));
  CHECK((rows.after[1].as_int64() == 2 && rows.after[2].is_null() && rows.after[0].is_absent()));
  CHECK((rows.is_partial && rows.moves_key && rows.is_identified));
  for (std::size_t size = 0; size < update.size(); ++size)
    CHECK_THAT(error_of([&] { return decode(update.substr(0, size)); }), Catch::StartsWith("exit 3"));
  for (std::size_t size = 0; size < described.size(); ++size)
    CHECK_THAT(error_of([&] { return pgoutput::parse_relation(described.substr(0, size)); }),
               Catch::StartsWith("exit 3"));
}

TEST_CASE("a relation's columns are traced from the table before it to the table now", "[wal][parsers]") {
  const auto [logged, now, last_number, numbers] = GENERATE(table<std::string, std::string, int, std::string>({
      {"id b a", "1:id 2:b 3:a", 3, "1 2 3"},          // Names were swapped.
      {"id x b c", "1:id 2:y 3:b 4:z", 4, "1 2 3 4"},  // Renamed, added, and both renamed again.
      {"id b c", "1:id 3:b 4:c", 4, "1 3 4"},
      {"id a b", "1:id 3:b 4:c", 4, "1 2 3"},  // The same, before the ALTERs.
      {"id a b tmp", "1:id 2:a 3:b 5:c", 5, "1 2 3 4"},
      {"id a b c", "1:id 2:a 3:b 5:c", 5, "1 2 3 5"},
      {"id a b", "1:id 2:a 4:b", 4, "1 2 4"},  // Dropped and added again, by an earlier transaction.
      {"id x b", "1:id 3:b", 3, "doubt"},      // Renamed, and later dropped.
      {"id a", "1:id 2:a 3:b", 3, "doubt"},
  }));
  pgoutput::Relation relation;
  for (const std::string_view name : split(logged, ' ')) relation.columns.push_back({.name = std::string(name)});
  const postgres::Definition later = definition(now, last_number);
  const postgres::Numbering found = postgres::number_columns(definition("1:id 2:a 3:b", 3), relation, 200, &later);
  CHECK((found.is_certain ? join_each(found.numbers, " ", [](int n) { return std::to_string(n); }) : "doubt") ==
        numbers);
}

}  // namespace tailrace::test::wal
