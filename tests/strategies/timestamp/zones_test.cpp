#include <fmt/core.h>

#include <array>
#include <catch2/catch.hpp>

#include "core/units.h"
#include "tests/support/fake_clock.h"
#include "tests/support/portable.h"

namespace tailrace::test::zones {
namespace {

using Catch::Contains;

const auto warning = [] { return Contains("is ahead of the database's"); };

void create_local_stamps(const Trial& trial) {
  trial.sql(
      "CREATE TABLE t (id INT PRIMARY KEY, n INT, updated_at DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE "
      "CURRENT_TIMESTAMP, KEY (updated_at));"
      "INSERT INTO t (id) VALUES (1)");
}

std::string check_with(AnyTrial& trial, const std::string& zone) {
  trial.settings = fmt::format("strategy = 'timestamp'\ntimestamp.zone = '{}'\n", zone);
  return trial.expect(0, "check").out;
}

std::string init(const Trial& trial) {
  const Exit exit = run_tailrace({"init", trial.url, "--log", "no", "--deletes", "no"});
  REQUIRE(exit.code == 0);
  return exit.out;
}

}  // namespace

TEST_CASE("a zone that is ahead of the server's in one season gets a warning in both", "[timestamp]") {
  for (const auto& [offset, place] :
       {std::array{"+00:00", "Europe/London"}, std::array{"+10:00", "Australia/Sydney"}}) {
    INFO(place);
    Server server("mariadb", {fmt::format("--default-time-zone={}", offset)});
    AnyTrial trial(server, "timestamp");
    create_local_stamps(trial);
    CHECK_THAT(check_with(trial, place), warning());
    CHECK_THAT(check_with(trial, offset), !warning());
  }
}

TEST_CASE("today's offset is not taken for the zone of a server that has summer time", "[timestamp][init]") {
  for_each_installed({"mariadb", "mysql84"}, [](const std::string& kind) {
    // One of the two has summer.
    for (const auto& [place, summer, winter] :
         {std::array{"Europe/Berlin", "+02:00", "+01:00"}, std::array{"Australia/Sydney", "+11:00", "+10:00"}}) {
      INFO(place);
      Server server(kind, {"--default-time-zone=SYSTEM"}, {fmt::format("TZ={}", place)});
      AnyTrial trial(server, "timestamp");
      create_local_stamps(trial);
      CHECK_THAT(init(trial), Contains("\n# zone = ") && !Contains("\nzone = "));
      CHECK_THAT(trial.expect(0, "check").out, Contains(fmt::format("({} in winter)", winter)));
      CHECK_THAT(check_with(trial, summer), warning());
      CHECK_THAT(trial.once().err, warning());
      CHECK_THAT(check_with(trial, place), !warning());
      CHECK_THAT(check_with(trial, winter), !warning());
      trial.sql("ALTER TABLE t MODIFY updated_at DATETIME");
      CHECK_THAT(check_with(trial, summer), warning());
      CHECK_THAT(check_with(trial, "Pacific/Auckland"), !warning());
    }
  });
}

TEST_CASE("without a zone, no row is lost as the server's clocks change", "[timestamp]") {
  // The changes in New York.
  const auto [time, is_spring] =
      GENERATE(table<std::string, bool>({{"2027-03-14T07:00:00Z", true}, {"2027-11-07T06:00:00Z", false}}));
  INFO(time);
  const std::int64_t lead = (parse_time(time).value_or(0) - now_ms()) / 1000;
  const FakeClock clock(lead - 600);
  Server server("mariadb", {"--default-time-zone=SYSTEM"}, clock.environment("America/New_York"));
  AnyTrial trial(server, "timestamp");
  create_local_stamps(trial);
  trial.begin();
  const std::unique_ptr<sql::Session> late = server.session(trial.db());
  for (const char* statement : {"SET time_zone = SYSTEM", "BEGIN", "INSERT INTO t (id) VALUES (2)"})
    late->query(statement);
  const std::string hour = "SELECT HOUR(CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM')) * 100 + HOUR(UTC_TIMESTAMP())";
  REQUIRE(server.value(hour) == (is_spring ? "106" : "105"));
  trial.once();
  clock.set(lead + 60);
  REQUIRE(server.value(hour) == (is_spring ? "307" : "106"));
  trial.once();
  late->query("COMMIT");
  late->query("INSERT INTO t (id) VALUES (3)");
  trial.once();
  trial.require_replay();
}

TEST_CASE("a zone ahead of the server's gets a warning where the server makes the stamps", "[timestamp]") {
  AnyTrial trial(shared_host("mariadb"), "timestamp");
  create_local_stamps(trial);
  CHECK_THAT(init(trial), Contains("\nzone = \"+05:30\""));
  CHECK_THAT(check_with(trial, "Asia/Tokyo"), warning());
  CHECK_THAT(check_with(trial, "Asia/Kolkata"), !warning());
  trial.sql("ALTER TABLE t MODIFY updated_at DATETIME");
  CHECK_THAT(check_with(trial, "Asia/Tokyo"), !warning());
}

TEST_CASE("PostgreSQL's zone may be a POSIX rule, whose sign is the other way round", "[timestamp]") {
  const auto [setting, offset] = GENERATE(table<std::string, std::string>({{"+08:00", "-08:00"},
                                                                           {"UTC+3", "-03:00"},
                                                                           {"8", "+08:00"},
                                                                           {"EST5EDT", "EST5EDT"},
                                                                           {"Etc/GMT+5", "Etc/GMT+5"}}));
  INFO(setting);
  AnyTrial trial(shared_host("postgres"), "timestamp");
  trial.sql(
      fmt::format("ALTER DATABASE {} SET timezone = '{}'; CREATE TABLE t (id INT PRIMARY KEY, updated_at timestamp);"
                  "CREATE INDEX ON t (updated_at)",
                  trial.db(), setting));
  CHECK_THAT(init(trial), Contains(fmt::format("\nzone = \"{}\"", offset)));
  trial.begin();
  trial.sql(fmt::format("SET timezone = '{}'; INSERT INTO t VALUES (1, now())", setting));
  trial.once();
  trial.require_replay();
}

TEST_CASE("PostgreSQL's POSIX rule may have summer time", "[timestamp][init]") {
  AnyTrial trial(shared_host("postgres"), "timestamp");
  trial.sql(
      fmt::format("ALTER DATABASE {} SET timezone = 'CET-1CEST,M3.5.0,M10.5.0/3';"
                  "CREATE TABLE t (id INT PRIMARY KEY, updated_at timestamp); CREATE INDEX ON t (updated_at)",
                  trial.db()));
  CHECK_THAT(init(trial), Contains("\n# zone = "));
  CHECK_THAT(check_with(trial, "+02:00"), warning() && Contains("(+01:00 in winter)"));
}

}  // namespace tailrace::test::zones
