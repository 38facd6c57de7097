#include <fmt/core.h>

#include <array>
#include <catch2/catch.hpp>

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
    }
  });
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
  const auto [setting, offset] = GENERATE(table<std::string, std::string>(
      {{"+08:00", "-08:00"}, {"UTC+3", "-03:00"}, {"8", "+08:00"}, {"Etc/GMT+5", "Etc/GMT+5"}}));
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

}  // namespace tailrace::test::zones
