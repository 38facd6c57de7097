// The safe bound on PostgreSQL.
//
// now() is the start of the transaction, which pg_stat_activity shows to a privileged account. Where it does not,
// pg_locks still shows anyone that the transaction is open, and it is no older than the last look that missed it.

#include <fmt/format.h>

#include "core/thread.h"
#include "core/units.h"
#include "sql/postgres/source.h"

namespace tailrace::postgres {
namespace {

// The setting may also be the machine's zone, or a POSIX rule, in which "+08:00" lies west of Greenwich.
bool is_place(const std::string& zone) {
  if (zone == "EST5EDT" || zone == "CST6CDT" || zone == "MST7MDT" || zone == "PST8PDT") return true;
  return is_zone_name(zone) && (zone.starts_with("Etc/") || zone.find_first_of("0123456789") == std::string::npos);
}

class Watch final : public sql::HorizonWatch {
 public:
  explicit Watch(Source& source) : source_(source), session_(source.session()) {}

  sql::Horizon look() override {
    sql::Horizon horizon = try_look();
    // Most transactions that the first look meets are gone a moment later.
    if (horizon.is_guess && !has_looked_ && sleep_for(Duration(100), {})) horizon = try_look();
    has_looked_ = true;
    return horizon;
  }

 private:
  std::vector<std::string> offsets_of(const std::string& zone) {
    const std::string query = fmt::format(
        "SELECT extract(epoch FROM t AT TIME ZONE {} - t AT TIME ZONE 'UTC')::int "
        "FROM unnest(ARRAY[{}]) WITH ORDINALITY a (days, n), LATERAL (SELECT now() + days * interval "
        "'1 day') b (t) ORDER BY n",
        quote_text(zone), fmt::join(sql::Horizon::sample_days, ", "));
    std::vector<std::string> offsets;
    for (auto& row : session_.query(query).rows) offsets.push_back(std::move(row.at(0)));
    return offsets;
  }

  sql::Horizon try_look() {
    const std::vector<std::string> server =
        session_
            .query(
                "SELECT (extract(epoch FROM now()) * 1000000)::bigint, pg_has_role('pg_read_all_stats', 'USAGE'), "
                "pg_is_in_recovery() OR EXISTS (SELECT FROM pg_subscription_rel)")
            .rows.at(0);
    sql::Horizon horizon{.now = sql::number_of(server[0]), .lags = server[2] == "t", .zone = session_.default_zone()};
    if (!is_place(horizon.zone)) horizon.set_zone(offsets_of(horizon.zone));
    std::vector<sql::Floors::Open> open;
    for (const auto& row :
         session_
             .query(
                 "SELECT a.pid, virtualxid, (extract(epoch FROM xact_start) * 1000000)::bigint FROM pg_stat_activity a "
                 "LEFT JOIN pg_locks l ON l.pid = a.pid AND virtualxid = virtualtransaction AND granted "
                 "WHERE datname = current_database() AND a.pid <> pg_backend_pid() AND usename IS NOT NULL "
                 "AND backend_type IS DISTINCT FROM 'walsender' AND (xact_start IS NOT NULL OR virtualxid IS NOT NULL)")
             .rows) {
      const bool shows_start = !row[2].empty();
      open.push_back({.ids = {row[1]},
                      .started = shows_start ? sql::number_of(row[2]) : horizon.now,
                      .is_exact = shows_start,
                      .name = "the transaction of process " + row[0]});
    }
    // One that has been prepared since the last look was held to that look's bound, under another name.
    for (const auto& row : session_
                               .query("SELECT transaction, (extract(epoch FROM prepared) * 1000000)::bigint FROM "
                                      "pg_prepared_xacts WHERE database = current_database()")
                               .rows) {
      open.push_back({.ids = {"prepared " + row[0]},
                      .started = floors_.last_bound().value_or(sql::number_of(row[1])),
                      .name = "the prepared transaction " + row[0]});
    }
    floors_.apply(open, horizon.now, horizon);
    if (horizon.lags) {
      horizon.doubt = "the server is a replica, which cannot see the primary's open transactions";
      horizon.doubt_remedy = "capture from the primary";
    } else if (server[1] == "f") {
      horizon.doubt = "the account may not see when open transactions began";
      horizon.doubt_remedy = fmt::format("GRANT pg_read_all_stats TO {};", source_.account());
    }
    return horizon;
  }

  Source& source_;
  Session& session_;
  sql::Floors floors_;
  bool has_looked_ = false;
};

}  // namespace

std::unique_ptr<sql::HorizonWatch> Source::horizon() { return std::make_unique<Watch>(*this); }

}  // namespace tailrace::postgres
