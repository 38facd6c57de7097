// What the server and the account are, and what they allow.

#include "sql/mysql/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.h"

namespace tailrace::mysql {
namespace {

// The database of a GRANT, with its % and _, as a glob.
std::string glob_of_grant(std::string_view target) {
  if (target.starts_with('*')) return "*";
  std::string glob;
  for (std::size_t i = 1; i + 3 < target.size(); ++i) {
    const char c = target[i];
    if (c == '%' || c == '_') {
      glob += c == '%' ? '*' : '?';
    } else {
      glob += {'\\', c == '\\' || c == '`' ? target[++i] : c};
    }
  }
  return glob;
}

}  // namespace

Source::Source(Endpoint endpoint, std::stop_token cancel)
    : endpoint_(std::move(endpoint)),
      cancel_(std::move(cancel)),
      session_(endpoint_.patient(), cancel_),
      catalog_(session_),
      charsets_([this](std::string_view charset, std::string_view prefix) {
        if (!aside_) aside_ = std::make_unique<Session>(endpoint_, cancel_);
        return Charsets::ask(*aside_)(charset, prefix);
      }) {}

std::string Source::description() {
  return fmt::format("{} {}, {}", session_.is_mariadb() ? "MariaDB" : "MySQL", session_.value("SELECT @@version"),
                     session_.is_encrypted() ? "over TLS" : "not encrypted");
}

std::vector<std::string> Source::identities() {
  // MariaDB has no UUID, and many servers share the default server_id.
  if (session_.is_mariadb())
    return {session_.value("SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir)")};
  std::vector<std::string> all = {session_.value("SELECT @@server_uuid")};
  const Result status = replica_status().value_or(Result());
  if (std::string upstream = status.field("Source_UUID") + status.field("Master_UUID"); !upstream.empty()) {
    all.push_back(std::move(upstream));
  }
  return all;
}

std::optional<Result> Source::replica_status() {
  if (session_.is_mariadb()) return session_.try_query("SHOW ALL SLAVES STATUS");
  return session_.try_query(session_.version() >= 80022 ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS");
}

std::optional<bool> Source::is_replica() {
  if (const std::optional<Result> status = replica_status()) return !status->rows.empty();
  if (session_.is_mariadb()) {
    return sql::number_of(session_.query("SHOW GLOBAL STATUS LIKE 'Slaves_running'").field("Value")) > 0 ||
           !session_.value("SELECT @@gtid_slave_pos").empty();
  }
  const auto channels = session_.try_query("SELECT 1 FROM performance_schema.replication_connection_configuration");
  return channels ? std::optional(!channels->rows.empty()) : std::nullopt;
}

std::string Source::account() {
  const std::string account = session_.value("SELECT CURRENT_USER()");
  const std::size_t at = account.rfind('@');
  return quote_text(account.substr(0, at)) + "@" + quote_text(account.substr(at + 1));
}

bool Source::has_privilege(std::string_view privilege, std::string_view db) {
  return std::ranges::any_of(session_.query("SHOW GRANTS").rows, [&](const std::vector<std::string>& row) {
    const std::string_view line = row[0];
    const std::size_t on = line.find(" ON ");
    const std::size_t to = line.find(".* TO ");
    if (on == std::string_view::npos || to == std::string_view::npos || to < on) return false;
    const std::vector<std::string_view> granted = split(line.substr(5, on - 5), ',');
    const auto is_it = [&](std::string_view word) { return trim(word) == privilege || trim(word) == "ALL PRIVILEGES"; };
    return std::ranges::any_of(granted, is_it) && glob_matches(glob_of_grant(line.substr(on + 4, to - on - 2)), db);
  });
}

bool Source::may_install(const TableName& name) {
  const bool is_trusted = session_.value("SELECT NOT @@log_bin OR @@log_bin_trust_function_creators") == "1";
  return has_privilege("TRIGGER", name.db) && has_privilege("CREATE", home()) && has_privilege("INSERT", home()) &&
         (is_trusted || has_privilege("SUPER", "*"));
}

std::vector<Finding> Source::check(Use use, std::span<const sql::TableFacts> tables) {
  std::vector<Finding> findings;
  for (const sql::TableFacts& table : tables) {
    try {
      catalog_.settle(table.shape.name);
    } catch (const ServerError& error) {
      if (!error.is_denial()) throw;
      findings.push_back(
          {.problem = fmt::format("the account may not read all of {}", table.shape.name.text()),
           .remedies = {fmt::format("GRANT SELECT ON {} TO {};", quote_name(table.shape.name), account())}});
    }
  }
  if (use == Use::triggers) check_triggers(tables, findings);
  return findings;
}

std::vector<Finding> Source::check_sight(const TableFilter& filter, std::span<const TableName> names) {
  std::vector<Finding> findings;
  std::set<std::string> settled = catalog_.readable_databases(names);
  for (const TableName& name : names) {
    for (const TablePattern& pattern : filter.patterns()) {
      if (glob_literal(pattern.table()) || !pattern.matches(name) || !settled.insert(name.db).second) continue;
      findings.push_back(
          {Severity::warning,
           fmt::format(
               R"(the account may read only some tables of "{}", so {} may match others that are left out unseen)",
               name.db, pattern.text()),
           {fmt::format("GRANT SELECT ON {}.* TO {};", quote_name(name.db), account()),
            "or name each table in `tables`"}});
    }
  }
  return findings;
}

void Source::check_triggers(std::span<const sql::TableFacts> tables, std::vector<Finding>& findings) {
  const auto refuse = [&](std::string problem, std::string remedy) {
    findings.push_back({.problem = std::move(problem), .remedies = {std::move(remedy)}});
  };
  if (home().empty()) refuse("the URL names no database for the shadow table", "end the URL with /DATABASE");
  if (is_replica() == true) {
    findings.push_back({session_.is_writable() ? Severity::warning : Severity::error,
                        "the server is a replica, and rows that it is sent fire no triggers",
                        {"capture from the primary, or use the log or the timestamp strategy"}});
  }
  if (session_.query("SHOW GLOBAL VARIABLES LIKE 'wsrep_on'").field("Value") == "ON" ||
      session_.query("SHOW GLOBAL VARIABLES LIKE 'group_replication_single_primary_mode'").field("Value") == "OFF") {
    refuse("the server is one of several primaries, whose shadow rows would be numbered out of order",
           "use the log strategy");
  }
  if (session_.value("SELECT @@innodb_autoinc_lock_mode") == "0") {
    refuse("innodb_autoinc_lock_mode is 0, so writers would queue for the shadow table and could deadlock",
           "put innodb_autoinc_lock_mode = 1 under [mysqld] in my.cnf, and restart the server");
  }
  if (!session_.try_query(fmt::format("SELECT 1 FROM {} LIMIT 1", innodb_tables()))) {
    findings.push_back({Severity::warning,
                        "without the PROCESS privilege, a TRUNCATE or a dropped partition can go unnoticed, and an "
                        "ALTER can count as an unlogged change",
                        {fmt::format("GRANT PROCESS ON *.* TO {};", account())}});
  }
  std::vector<TableName> names;
  for (const sql::TableFacts& table : tables) names.push_back(table.shape.name);
  for (const Cascade& cascade : catalog_.cascades(names)) {
    findings.push_back({Severity::warning,
                        fmt::format(R"(no trigger sees what the foreign key "{}" ({}) does to {})", cascade.constraint,
                                    cascade.actions, cascade.table.text()),
                        {"change child rows in the application, or read the table again after such changes with "
                         "`tailrace snapshot`"}});
  }
}

}  // namespace tailrace::mysql
