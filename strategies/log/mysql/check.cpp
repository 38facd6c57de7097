#include "strategies/log/mysql/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "core/text.h"
#include "sql/mysql/table_scan.h"

namespace tailrace::mysql {
namespace {

constexpr std::chrono::hours advised_retention{72};

class Checker {
 public:
  Checker(BinlogServer& server, const Capture& capture, Occasion occasion)
      : server_(server), session_(server.session()), capture_(capture), occasion_(occasion) {
    for (const auto& row : session_.query("SHOW GLOBAL VARIABLES").rows) variables_[row[0]] = row[1];
    account_ = server.source().account();
    rds_retention_ = read_rds_retention();
    is_aurora_ = variables_.contains("aurora_version");
    is_rds_ = is_aurora_ || rds_retention_ || variables_["basedir"].starts_with("/rdsdbbin/");
  }

  std::vector<Finding> run() && {
    const bool encrypted = session_.is_encrypted();
    add(Severity::info,
        fmt::format("{} {}, {}, resuming by {}", session_.is_mariadb() ? "MariaDB" : "MySQL", variables_["version"],
                    encrypted ? "over TLS" : "not encrypted", server_.has_gtids() ? "GTID" : "file and offset"));
    check_settings();
    check_privileges();
    if (variables_["log_bin"] == "ON") check_retention();
    if (std::optional<Finding> finding = check_replica(server_)) {
      if (is_rds_) finding->remedies.front() = how_to_set("log_replica_updates", "ON", true);
      findings_.push_back(std::move(*finding));
    }
    check_tables();
    return std::move(findings_);
  }

 private:
  void add(Severity severity, std::string problem, std::vector<std::string> remedies = {}) {
    findings_.push_back({severity, std::move(problem), std::move(remedies)});
  }

  [[nodiscard]] std::string how_to_set(std::string_view name, std::string_view value,
                                       bool needs_restart = false) const {
    if (is_rds_) {
      return fmt::format("set {} to {} in the DB {}parameter group{}", name, value, is_aurora_ ? "cluster " : "",
                         needs_restart ? ", and reboot" : "");
    }
    if (needs_restart) return fmt::format("put {} = {} under [mysqld] in my.cnf, and restart the server", name, value);
    if (!session_.is_mariadb() && session_.version() >= 80000) return fmt::format("SET PERSIST {} = {};", name, value);
    return fmt::format("SET GLOBAL {0} = {1}; and put {0} = {1} under [mysqld] in my.cnf", name, value);
  }

  void require_setting(const std::string& name, std::string_view value, std::string_view why) {
    if (!variables_.contains(name) || variables_[name] == value) return;
    add(Severity::error, fmt::format("{} is {}, {}", name, variables_[name], why),
        {how_to_set(name, quote_text(value)), "then have applications reconnect: open sessions keep the old setting"});
  }

  void check_settings() {
    if (variables_["log_bin"] != "ON") {
      std::string remedy = how_to_set("log_bin", "binlog", true);
      if (is_rds_) remedy = "turn on automated backups: set the instance's backup retention period to 1 day or more";
      if (is_aurora_) remedy = how_to_set("binlog_format", "ROW", true);
      add(Severity::error, "the binary log is off (log_bin)", {remedy});
    }
    require_setting("binlog_format", "ROW", "so changes are not logged as rows");
    require_setting("binlog_row_image", "FULL", "so the log leaves columns out");
    if (variables_["server_id"] == "0") {
      add(Severity::error, "server_id is 0, so the server refuses replicas", {how_to_set("server_id", "1", true)});
    }
    if (variables_["log_bin"] == "ON" && variables_["sync_binlog"] != "1" && occasion_ == Occasion::check) {
      add(Severity::warning,
          fmt::format("sync_binlog is {}, so a power loss on the server can take committed changes out of its log",
                      variables_["sync_binlog"]),
          {how_to_set("sync_binlog", "1")});
    }
  }

  void check_privileges() {
    if (!server_.permits_dump()) {
      add(Severity::error, "the account may not read the binary log",
          {fmt::format("GRANT REPLICATION SLAVE ON *.* TO {};", account_)});
    }
    try {
      log_status_ = server_.log_status();
    } catch (const ServerError& error) {
      if (!error.is_denial()) throw;
      add(Severity::error, "the account may not ask where the binary log ends",
          {fmt::format("GRANT REPLICATION CLIENT ON *.* TO {};", account_)});
    }
  }

  // The value of "binlog retention hours", which is empty for NULL.
  std::optional<std::string> read_rds_retention() {
    for (const char* sql : {"CALL mysql.rds_show_configuration", "SELECT name, value FROM mysql.rds_configuration"}) {
      const std::optional<Result> result = session_.try_query(sql);
      if (!result || result->columns.size() < 2) continue;
      for (const auto& row : result->rows) {
        if (row[0] == "binlog retention hours") return row[1];
      }
    }
    return std::nullopt;
  }

  void check_retention() {
    if (is_rds_) {
      check_rds_retention();
      return;
    }
    const std::optional<Duration> retention = server_.retention();
    if (!retention) {
      add(Severity::info, "the binary log is kept until someone purges it");
      return;
    }
    report_retention(*retention, variables_.contains("binlog_expire_logs_seconds")
                                     ? how_to_set("binlog_expire_logs_seconds", "604800")
                                     : how_to_set("expire_logs_days", "7"));
  }

  void check_rds_retention() {
    const std::string remedy = "CALL mysql.rds_set_configuration('binlog retention hours', 168);";
    if (!rds_retention_) {
      add(Severity::warning, "the account may not read how long Amazon RDS keeps the binary log",
          {"as the master user: CALL mysql.rds_show_configuration;", "and unless it is long enough: " + remedy});
    } else if (const auto hours = parse_number<int>(*rds_retention_)) {
      report_retention(std::chrono::hours(*hours), remedy);
    } else {
      add(Severity::warning,
          fmt::format("binlog retention hours is NULL, so {} purges the binary log as soon as it likes",
                      is_aurora_ ? "Aurora" : "Amazon RDS"),
          {remedy});
    }
  }

  void report_retention(Duration kept, const std::string& remedy) {
    const std::string fact = fmt::format("the binary log is kept for {}", format_duration(kept));
    if (kept >= advised_retention) {
      add(Severity::info, fact);
    } else {
      add(Severity::warning, fact + ", so after a longer stop the tables have to be copied again", {remedy});
    }
  }

  void check_tables() {
    const std::vector<TableName> names = server_.catalog().tables(capture_.tables);
    check_patterns(names);
    std::ranges::move(server_.source().check_sight(capture_.tables, names), std::back_inserter(findings_));
    const std::set<std::string> granted = server_.catalog().readable_databases(names);
    std::vector<TableName> readable;
    for (const TableName& name : names) {
      try {
        if (granted.contains(name.db) || server_.catalog().settle(name)) readable.push_back(name);
      } catch (const ServerError& error) {
        if (!error.is_denial()) throw;
        add(Severity::error, fmt::format("the account may not read all of {}", name.text()),
            {fmt::format("GRANT SELECT ON {} TO {};", quote_name(name), account_)});
      }
    }
    check_log_filters(names);
    const std::vector<Table> tables = server_.catalog().outline(readable);
    std::set<TableName> left_out(readable.begin(), readable.end());
    for (const Table& table : tables) left_out.erase(table.name);
    for (const TableName& name : left_out) server_.catalog().settle(name);  // Throws if it is damaged.
    std::ranges::move(capture_.columns.check(tables), std::back_inserter(findings_));
    for (const Table& table : tables) check_table(table);
    std::ranges::move(check_cascades(server_, readable), std::back_inserter(findings_));
    add(Severity::info, "capturing " + counted(names.size(), "table"));
  }

  void check_patterns(const std::vector<TableName>& names) {
    for (const TablePattern& pattern : capture_.tables.patterns()) {
      if (std::ranges::any_of(names, [&](const TableName& name) { return pattern.matches(name); })) continue;
      const std::optional<std::string> db = glob_literal(pattern.container());
      const std::vector<std::string> databases = server_.catalog().databases();
      const bool lacks_database = db && std::ranges::find(databases, *db) == databases.end();
      // A table may come later, or have been dropped. But a first run that finds nothing it names is a mistake.
      const bool is_mistake = (pattern.literal() || lacks_database) &&
                              (occasion_ == Occasion::check || (occasion_ == Occasion::first_run && names.empty()));
      std::vector<std::string> remedies;
      if (pattern.literal() && !lacks_database) {
        std::vector<std::string> neighbours;
        for (const TableName& name : server_.catalog().tables(TableFilter({pattern.container() + ".*"}, ""))) {
          neighbours.push_back(name.text());
        }
        if (!neighbours.empty())
          remedies.push_back(fmt::format("the nearest table is {}", nearest(pattern.text(), neighbours)));
      }
      remedies.push_back(
          fmt::format("if it exists: GRANT SELECT ON {}.* TO {};", db ? quote_name(*db) : "*", account_));
      add(is_mistake ? Severity::error : Severity::warning,
          lacks_database ? fmt::format(R"(there is no database "{}" that the account can see)", db.value_or(""))
                         : fmt::format("{} matches no table that the account can see", pattern.text()),
          remedies);
    }
  }

  void check_log_filters(const std::vector<TableName>& names) {
    const std::string only = log_status_.field("Binlog_Do_DB");
    const std::string ignored = log_status_.field("Binlog_Ignore_DB");
    const auto lists = [](const std::string& list, const std::string& db) {
      return contains("," + list + ",", "," + db + ",");
    };
    if (!only.empty() || !ignored.empty()) {
      add(Severity::warning,
          "the server filters its log by each session's current database, so it can leave out DDL and TRUNCATE of a "
          "captured table",
          {"run those with the table's own database as the current one, or remove binlog-do-db and binlog-ignore-db"});
    }
    std::string last;
    for (const TableName& name : names) {
      const bool logged = only.empty() ? !lists(ignored, name.db) : lists(only, name.db);
      if (logged || std::exchange(last, name.db) == name.db) continue;
      add(Severity::error, fmt::format(R"(the server leaves the database "{}" out of its binary log)", name.db),
          {fmt::format("remove {} from my.cnf, and restart the server",
                       only.empty() ? "binlog-ignore-db" : "binlog-do-db")});
    }
  }

  void check_table(const Table& table) {
    if (table.key.empty()) {
      add(Severity::warning,
          fmt::format("{} has no key: its events have none, and a snapshot reads it in one piece", table.name.text()),
          {fmt::format("ALTER TABLE {} ADD PRIMARY KEY (...);", quote_name(table.name)),
           fmt::format("or, for the snapshot of a busy table: GRANT LOCK TABLES ON {}.* TO {};",
                       quote_name(table.name.db), account_)});
    }
    if (table.row_end && table.columns[*table.row_end].kind != Kind::timestamp) {
      add(Severity::error,
          fmt::format("{} is versioned by transaction id, so it is never logged as rows", table.name.text()),
          {"leave it out of `tables`"});
    }
    for (const Column& column : table.columns) {
      try {
        if (capture_.columns.keeps(table.name, column)) std::ignore = known_type(table.name, column);
      } catch (const Error& error) {
        add(Severity::error, error.what(), error.remedies());
      }
    }
  }

  BinlogServer& server_;
  Session& session_;
  const Capture& capture_;
  Occasion occasion_;
  std::map<std::string, std::string> variables_;
  std::string account_;
  std::optional<std::string> rds_retention_;
  bool is_aurora_ = false;
  bool is_rds_ = false;
  Result log_status_;
  std::vector<Finding> findings_;
};

}  // namespace

std::optional<Finding> check_replica(BinlogServer& server) {
  Session& session = server.session();
  const std::string name =
      !session.is_mariadb() && session.version() >= 80026 ? "log_replica_updates" : "log_slave_updates";
  if (session.value("SELECT @@" + name) == "1") return std::nullopt;
  const bool is_galera = session.query("SHOW GLOBAL VARIABLES LIKE 'wsrep_on'").field("Value") == "ON";
  if (!is_galera && server.source().is_replica() != true) return std::nullopt;
  // MariaDB counts as a replica for as long as it remembers having been one.
  const bool may_be_over = !is_galera && server.is_replicating() == false;
  return Finding{may_be_over ? Severity::warning : Severity::error,
                 fmt::format("the server {} a replica and does not log what it applies ({} is OFF)",
                             may_be_over ? "has been" : "is", name),
                 {fmt::format("put {} = ON under [mysqld] in my.cnf, and restart the server", name),
                  "or capture from the primary"}};
}

bool logs_cascades(BinlogServer& server) {
  return server.session().query("SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'").field("Value") == "OFF";
}

std::vector<Finding> check_cascades(BinlogServer& server, std::span<const TableName> tables) {
  std::vector<Finding> findings;
  if (logs_cascades(server)) return findings;
  for (const Cascade& cascade : server.catalog().cascades(tables)) {
    findings.push_back({Severity::warning,
                        fmt::format(R"(the server does not log what the foreign key "{}" ({}) does to {})",
                                    cascade.constraint, cascade.actions, cascade.table.text()),
                        {"each change of the parent that could set it off counts as an unlogged change of the table",
                         R"(with on_unlogged_change = "reread", the table is then read again)"}});
  }
  return findings;
}

std::vector<Finding> check_source(BinlogServer& server, const Capture& capture, Occasion occasion) {
  return Checker(server, capture, occasion).run();
}

}  // namespace tailrace::mysql
