// Advisory locks on MySQL and MariaDB.
//
// GET_LOCK has no shared mode. So a table has a few locks for each strategy, and a process takes any one of them.
// One that finds them all taken is spoken for by their holders, and tries again each time.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "sql/mysql/source.h"

namespace tailrace::mysql {
namespace {

constexpr int slots = 4;
constexpr std::size_t tables_per_query = 200;

std::string lock_name(const TableName& table, std::size_t strategy, int slot) {
  return fmt::format("'tailrace {:012x} {} {}'", sql::table_number(table), sql::strategy_names.at(strategy), slot);
}

// Selects `ask` for each table, and gives `use` the answer.
void for_each(Session& session, std::span<const TableName> tables, const auto& ask, const auto& use) {
  for (std::size_t first = 0; first < tables.size(); first += tables_per_query) {
    const std::span<const TableName> some = tables.subspan(first, std::min(tables_per_query, tables.size() - first));
    const Result result = session.query("SELECT " + join_each(some, " a, ", ask) + " a");
    for (std::size_t i = 0; i < some.size(); ++i) use(some[i], result.rows.at(0)[i]);
  }
}

std::string each_slot(std::string_view separator, const auto& spell) {
  std::array<int, slots> all{};
  std::ranges::generate(all, [next = 0]() mutable { return next++; });
  return join_each(all, separator, spell);
}

class Locks final : public sql::Locks {
 public:
  // The server would otherwise keep the locks of a host that has vanished for hours.
  explicit Locks(Session& session) : session_(session) { session_.query("SET wait_timeout = 9"); }

  void hold(std::size_t strategy, std::span<const TableName> tables) override {
    std::vector<TableName> wanted;
    std::ranges::copy_if(tables, std::back_inserter(wanted),
                         [&](const TableName& table) { return !held_.contains(table); });
    const auto take = [&](const TableName& table) {
      return "CASE " +
             each_slot(" ",
                       [&](int slot) { return "WHEN GET_LOCK(" + lock_name(table, strategy, slot) + ", 0) THEN 1"; }) +
             " END";
    };
    for_each(session_, wanted, take, [&](const TableName& table, const std::string& taken) {
      if (!taken.empty()) held_.insert(table);
    });
  }

  std::vector<sql::Rival> rivals(std::size_t strategy, std::span<const TableName> tables) override {
    std::vector<sql::Rival> found;
    for (std::size_t other = 0; other < sql::strategy_names.size(); ++other) {
      if (other == strategy) continue;
      const auto holder = [&](const TableName& table) {
        return "COALESCE(" +
               each_slot(", ", [&](int slot) { return "IS_USED_LOCK(" + lock_name(table, other, slot) + ")"; }) + ")";
      };
      for_each(session_, tables, holder, [&](const TableName& table, const std::string& connection) {
        if (connection.empty()) return;
        found.push_back({table, std::string(sql::strategy_names[other]), "the tailrace on connection " + connection});
      });
    }
    return found;
  }

  bool hold_alone(const std::string& name) override {
    const std::string lock = fmt::format("'tailrace {:012x}'", sql::table_number({.table = name}));
    return session_.value("SELECT GET_LOCK(" + lock + ", 0)") == "1";
  }

 private:
  Session& session_;
  std::set<TableName> held_;
};

}  // namespace

std::unique_ptr<sql::Locks> Source::locks(const std::string& /*pipeline*/, bool /*to_hold*/) {
  return std::make_unique<Locks>(session_);
}

}  // namespace tailrace::mysql
