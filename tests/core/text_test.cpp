#include "core/text.h"

#include <catch2/catch.hpp>

#include "core/table_filter.h"
#include "core/units.h"
#include "tests/support/errors.h"

namespace tailrace {

TEST_CASE("globs match whole names, by characters", "[core]") {
  CHECK(glob_matches("shop_*", "shop_"));
  CHECK(glob_matches("*a*b", "xaxbxb"));
  CHECK(glob_matches("gr??e", "größe"));
  CHECK(glob_matches(R"(a\*)", "a*"));
  CHECK_FALSE(glob_matches(R"(a\*)", "ab"));
  CHECK_FALSE(glob_matches("orders", "orders_2"));
  CHECK_FALSE(glob_matches("?", ""));
  CHECK_FALSE(glob_matches("*a*a*a*a*a*a*a*a*b", std::string(5000, 'a')));
}

TEST_CASE("a table pattern has a database, and never takes tailrace's own tables", "[core]") {
  const TableFilter filter({"orders", "shop_*.item_*", R"(a\.b)", "all.*"}, "home.1");
  CHECK(filter.matches({.db = "home.1", .table = "orders"}));
  CHECK(filter.matches({.db = "home.1", .table = "a.b"}));
  CHECK(filter.matches({.db = "shop_7", .table = "item_1"}));
  CHECK_FALSE(filter.matches({.db = "shop_7", .table = "orders"}));
  CHECK_FALSE(filter.matches({.db = "all", .table = "_tailrace_positions"}));
  const TableName awkward{.db = "a.*", .table = R"(b\?)"};
  CHECK(TablePattern(TablePattern::exactly(awkward), "").matches(awkward));
  CHECK(TablePattern(TablePattern::exactly(awkward), "").literal() == awkward);
  for (const char* pattern : {"", "a.", ".b", "a.b.c"}) {
    CHECK_THAT(test::error_of([&] { return TablePattern(pattern, "db"); }), Catch::Contains("not a table pattern"));
  }
}

TEST_CASE("durations, sizes and times need their unit or zone", "[core]") {
  CHECK(parse_duration("250ms") == Duration(250));
  CHECK(parse_duration("1.5 h") == Duration(5'400'000));
  CHECK(parse_size("64MB") == 64U << 20U);
  CHECK(parse_size("1kib") == 1024U);
  for (const char* text : {"", "5", "-1s", "1e3s", "nans", "infs", "1,5s", "99999999d"})
    CHECK_FALSE(parse_duration(text));
  CHECK(parse_time("2026-01-02T10:01:00.12Z") == 1'767'348'060'120);
  CHECK(parse_time("2026-01-02 15:31:00+05:30") == 1'767'348'060'000);
  CHECK(format_time(1'767'348'060'120) == "2026-01-02T10:01:00Z");
  for (const char* text : {"2026-01-02T10:01:00", "2026-02-30T00:00:00Z", "2026-01-02", "2026-01-02T24:00:00Z"})
    CHECK_FALSE(parse_time(text));
}

TEST_CASE("text is made safe for where it goes", "[core]") {
  CHECK(to_valid_utf8("a\xC0\x80é\xED\xA0\x80\xF0\x9F") == "a��é�����");
  CHECK(shell_word("it's $HOME") == R"('it'\''s $HOME')");
  CHECK(printable("a\x1b[2J\nb", false) == R"(a\x1b[2J\x0ab)");
}

TEST_CASE("a time zone's name leads to no file and not to this machine's zone", "[core]") {
  CHECK(is_zone_name("America/Argentina/Buenos_Aires"));
  CHECK(is_zone_name("Etc/GMT+5"));
  for (const char* name : {"", "localtime", "/etc/localtime", "../../../etc/localtime", "file:UTC", "libc:localtime"})
    CHECK_FALSE(is_zone_name(name));
}

}  // namespace tailrace
