#pragma once

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <functional>
#include <string>
#include <utility>

#include "core/text.h"
#include "sql/address.h"
#include "tests/support/portable.h"

namespace tailrace::test::handover {

// A trial whose strategy changes, with an account that suits all three. Its items keep their own stamps.
class MovingTrial : public AnyTrial {
 public:
  std::string stamps = "hard_deletes = true\n";  // The timestamp strategy's section.

  explicit MovingTrial(Host& host) : AnyTrial(host, "timestamp") {
    if (!host.is_mysql_family()) return;
    sql(
        fmt::format("CREATE USER {0} IDENTIFIED BY '{1}'; GRANT ALL ON {2}.* TO {0};"
                    "GRANT PROCESS, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO {0};",
                    account(), Host::password, db()));
    url.replace(url.find("owner"), 5, account());
  }

  [[nodiscard]] std::string account() const { return "mover_" + db(); }

  // Edits the config.
  void use(const std::string& strategy, const std::string& more = "") {
    settings = fmt::format("strategy = '{}'\n{}\n", strategy, more);
    if (strategy == "timestamp") settings += "[pipeline.timestamp]\n" + stamps;
  }

  void begin_by(const std::string& strategy, const std::string& more = "") {
    use(strategy, more);
    begin();
  }

  Exit move_to(const std::string& strategy, const std::string& more = "") {
    use(strategy, more);
    return expect(0, "handover");
  }

  // Replication slots and publications.
  [[nodiscard]] std::string log_objects() const {
    if (!host().is_postgres()) return "0";
    return value(
        "SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database() AND NOT temporary) + "
        "(SELECT count(*) FROM pg_publication)");
  }

  [[nodiscard]] bool has_triggers() const { return !own_triggers().empty() || !own_tables().empty(); }

  // How many entries of outboxes of that kind the state has.
  [[nodiscard]] std::string stored(const std::string& kind) const {
    const sql::Address state(DatabaseUrl::parse("sqlite:" + path("state/tailrace.db").string()), {});
    return state.open_session({})->value(
        fmt::format("SELECT count(*) FROM _tailrace_outbox WHERE pipeline LIKE '{}-%'", kind));
  }
};

// A section for each kind.
inline void on_movers(const Kinds& kinds, const std::function<void(MovingTrial&)>& test) {
  on_hosts(kinds, [&](Host& host) {
    MovingTrial trial(host);
    test(trial);
    trial.expect(0, "uninstall");
    if (host.is_mysql_family()) trial.sql("DROP DATABASE " + trial.db());
  });
}

// A section for each pair, within one of the above.
inline void for_pairs(const std::vector<std::pair<std::string, std::string>>& pairs,
                      const std::function<void(const std::string& from, const std::string& to)>& test) {
  for (const auto& pair : pairs) {
    DYNAMIC_SECTION(pair.first << " to " << pair.second) { test(pair.first, pair.second); }
  }
}

// "trigger log": the strategies that the events name, as they follow each other.
inline std::string strategies_of(const Events& events) {
  Words runs;
  for (const Event& event : events) {
    const std::string quoted = json_at(event.line, "/source/strategy");
    const std::string strategy = quoted.substr(1, quoted.size() - 2);
    if (runs.empty() || runs.back() != strategy) runs.push_back(strategy);
  }
  return join(runs, " ");
}

}  // namespace tailrace::test::handover
