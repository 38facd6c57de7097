#include "tests/sinks/database/replica.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "core/text.h"

namespace tailrace::test::database {

Replica::Replica(Trial& trial, Host& host, const std::string& keys)
    : trial_(trial), host_(host), db_(host.create_database()) {
  configure(keys);
}

void Replica::configure(const std::string& keys) const {
  trial_.sinks = fmt::format("[[pipeline.sink]]\nname = 'copy'\ntype = 'database'\nurl = '{}'\n{}\n", url(), keys);
}

std::string Replica::rows(const std::string& query) const {
  return join_each(host_.session(db_)->query(query).rows, ";", [](const Words& row) { return join(row, ","); });
}

std::string Replica::columns(const std::string& table) const {
  Words names = host_.session(db_)->query("SELECT * FROM " + table + " WHERE 1 = 0").columns;
  std::erase_if(names, [](const std::string& name) { return name.starts_with("_tailrace_"); });
  std::ranges::sort(names);
  return join(names, " ");
}

std::string Replica::tables(bool own) const {
  const std::string query = host_.is_sqlite() ? "SELECT name FROM sqlite_schema WHERE type = 'table'"
                                              : fmt::format(
                                                    "SELECT table_name FROM information_schema.tables WHERE "
                                                    "table_schema = '{}'",
                                                    host_.is_postgres() ? "public" : db_);
  std::set<std::string> names;
  for (const Words& row : host_.session(db_)->query(query).rows) {
    if (row[0].starts_with("_tailrace_") == own) names.insert(row[0]);
  }
  return join_each(names, " ", std::identity());
}

// A column that is added goes to the end.
void Replica::require_equal() const {
  const auto by_names = [](Tables tables) {
    for (auto& [table, rows] : tables) {
      for (const std::string& row : std::exchange(rows, {})) rows.insert(nlohmann::json::parse(row).dump());
    }
    return tables;
  };
  const std::string differences =
      difference(by_names(select_all(host_, db_)), by_names(select_all(trial_.host(), trial_.db())));
  INFO(differences.substr(0, 2000));
  REQUIRE(differences.empty());
}

}  // namespace tailrace::test::database
