// The safe bound on MySQL and MariaDB.
//
// A row is stamped with the time at which its statement began. That statement is in the process list until it ends,
// and by then its transaction is in innodb_trx. So reading the two in that order misses nothing, provided that
// innodb_trx is fresh: it is a cache, which is renewed only after 100 ms in which nobody has read it.

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.h"
#include "core/text.h"
#include "core/thread.h"
#include "sql/mysql/source.h"

namespace tailrace::mysql {
namespace {

constexpr std::int64_t second = 1'000'000;
constexpr Duration cache_rest{120};

class Watch final : public sql::HorizonWatch {
 public:
  explicit Watch(Source& source) : source_(source), session_(source.session()) {}

  sql::Horizon look() override {
    sql::Horizon horizon = try_look();
    // Most transactions that the first look meets are gone a moment later.
    for (int tries = 0; horizon.is_guess && !has_looked_ && tries < 3; ++tries) horizon = try_look();
    has_looked_ = true;
    return horizon;
  }

 private:
  struct Running {
    std::string connection;
    std::int64_t seconds = 0;
  };

  // Not from information_schema: on MySQL 9.6 that fails while any statement has a character of four bytes.
  std::optional<Running> longest_statement() {
    enum Field : std::uint8_t { id = 0, user = 1, command = 4, time = 5, info = 7 };
    const std::string own = session_.value("SELECT CONNECTION_ID()");
    std::optional<Running> longest;
    for (const auto& row : session_.query("SHOW PROCESSLIST").rows) {
      const std::string& doing = row.at(command);
      const bool runs = doing == "Query" || doing == "Execute" || doing == "Bulk_execute" ||
                        (doing == "Connect" && !row.at(info).empty());
      const std::int64_t seconds = std::max<std::int64_t>(sql::number_of(row[time]), 0);
      if (runs && row[id] != own && row[user] != "system user" && (!longest || seconds > longest->seconds))
        longest = {row[id], seconds};
    }
    return longest;
  }

  // Empty if the account may not ask. Without rows while MySQL 9.6 fails on such a statement here too.
  std::optional<Result> transactions(const std::string& nonce) {
    try {
      return session_.try_query(
          "SELECT " + nonce +
          " trx_id, trx_mysql_thread_id, TO_SECONDS(trx_started), "
          "IF(trx_mysql_thread_id = CONNECTION_ID(), trx_query, '') FROM information_schema.innodb_trx");
    } catch (const sql::Failure& failure) {
      if (!failure.is_about_a_value()) throw;
      return Result();
    }
  }

  sql::Horizon try_look() {
    if (sees_transactions_) sleep_for(std::chrono::ceil<Duration>(rested_by_ - Clock::now()), {});
    const auto offset_in = [](int days) {
      return fmt::format("TIMESTAMPDIFF(SECOND, {0}, CONVERT_TZ({0}, '+00:00', 'SYSTEM'))",
                         fmt::format("NOW() + INTERVAL {} DAY", days));
    };
    const std::vector<std::string> server =
        session_
            .query("SELECT CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED), @@global.time_zone, " +
                   join_each(sql::Horizon::sample_days, ", ", offset_in))
            .rows.at(0);
    sql::Horizon horizon{.now = sql::number_of(server[0]), .zone = server[1]};
    if (horizon.zone == "SYSTEM") horizon.set_zone(std::span(server).subspan(2));
    const std::optional<bool> is_replica = source_.is_replica();
    horizon.lags = is_replica.value_or(true);

    std::int64_t unseen = horizon.now;
    if (const std::optional<Running> longest = longest_statement()) {
      unseen -= (longest->seconds + 1) * second;
      horizon.holder = "the statement of connection " + longest->connection;
    }
    add_transactions(unseen, horizon);
    if (is_replica == true) {
      horizon.doubt = "the server is a replica, which cannot see the primary's open transactions";
      horizon.doubt_remedy = "capture from the primary";
    } else if (!is_replica && horizon.doubt.empty()) {
      horizon.doubt = "the account may not ask whether the server is a replica";
      horizon.doubt_remedy = fmt::format("GRANT REPLICATION CLIENT ON *.* TO {};", source_.account());
    }
    return horizon;
  }

  void add_transactions(std::int64_t unseen, sql::Horizon& horizon) {
    const std::string nonce = fmt::format("/* {:016x} */", random64());
    session_.query("START TRANSACTION WITH CONSISTENT SNAPSHOT");
    const std::optional<Result> rows = transactions(nonce);
    session_.query("COMMIT");
    // Other processes poll too, and must not fall into step with this one.
    rested_by_ = Clock::now() + cache_rest + Duration(random64() % 60);
    sees_transactions_ = rows.has_value();
    if (!rows) {
      horizon.doubt = "the account may not see open transactions";
      horizon.doubt_remedy = fmt::format("GRANT PROCESS ON *.* TO {};", source_.account());
      floors_.apply({}, unseen, horizon);
      return;
    }
    const auto own = std::ranges::find_if(rows->rows, [&](const auto& row) { return contains(row[3], nonce); });
    if (own == rows->rows.end()) {
      horizon.bound = floors_.last_bound().value_or(horizon.now - (3600 * second)) - second;
      horizon.is_guess = true;
      horizon.holder = rows->columns.empty()
                           ? "a statement with an emoji, during which the server cannot show innodb_trx"
                           : "another client, which reads innodb_trx so often that the server never renews it";
      return;
    }
    std::vector<sql::Floors::Open> open;
    for (const auto& row : rows->rows) {
      if (&row == &*own) continue;
      // The start is in the system's zone and in whole seconds, so it is taken relative to our own. A transaction's
      // id changes with its first write, and its connection when it is detached for XA.
      const std::int64_t age = sql::number_of((*own)[2]) - sql::number_of(row[2]);
      open.push_back({.ids = {row[1] + " " + row[2], row[0] + "@" + row[2]},
                      .started = horizon.now - ((age + 1) * second),
                      .name = row[1] == "0" ? "the prepared XA transaction " + row[0]
                                            : "the transaction of connection " + row[1]});
    }
    floors_.apply(open, unseen, horizon);
  }

  Source& source_;
  Session& session_;
  sql::Floors floors_;
  Deadline rested_by_;
  bool sees_transactions_ = false;
  bool has_looked_ = false;
};

}  // namespace

std::unique_ptr<sql::HorizonWatch> Source::horizon() { return std::make_unique<Watch>(*this); }

}  // namespace tailrace::mysql
