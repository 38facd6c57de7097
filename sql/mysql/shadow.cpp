// The shadow table on MySQL and MariaDB. No statement here may lock a gap in it, or a row that has not been read as
// committed: the application inserts there, and would wait or deadlock.

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.h"
#include "sql/mysql/images.h"
#include "sql/mysql/source.h"
#include "sql/mysql/triggers.h"

namespace tailrace::mysql {
namespace {

using sql::number_of;
using sql::Statements;

constexpr std::int64_t shortest_range = 32;
constexpr std::size_t ids_per_statement = 500;
constexpr unsigned no_such_trigger = 1360;

// Consecutive ids. A receipt lists them as "1-500,502-502".
struct Run {
  std::int64_t first = 0;
  std::int64_t last = 0;

  [[nodiscard]] std::int64_t size() const { return last - first + 1; }
};

std::vector<Run> runs_of(std::string_view receipt) {
  std::vector<Run> runs;
  for (const std::string_view run : receipt.empty() ? std::vector<std::string_view>() : split(receipt, ',')) {
    runs.push_back({number_of(run.substr(0, run.find('-'))), number_of(run.substr(run.find('-') + 1))});
  }
  return runs;
}

class Shadow final : public sql::Shadow {
 public:
  Shadow(Source& source, std::string prefix)
      : source_(source),
        session_(source.session()),
        prefix_(std::move(prefix)),
        changes_(quote_name(TableName{.db = source.home(), .table = prefix_ + "_changes"})),
        head_(quote_name(TableName{.db = source.home(), .table = prefix_ + "_head"})) {}

  std::optional<Head> head() override {
    if (source_.home().empty() || !exists(changes_) || !exists(head_)) return std::nullopt;
    return sql::head_of(session_.query("SELECT name, value FROM " + head_));
  }

  std::vector<sql::Trigger> triggers() override {
    std::vector<sql::Trigger> found;
    Catalog& catalog = source_.catalog();
    for (auto& row : session_
                         .query("SELECT trigger_name, event_object_schema, event_object_table, created FROM "
                                "information_schema.triggers WHERE trigger_name LIKE '\\_tailrace\\_%'")
                         .rows) {
      auto trigger =
          sql::Trigger::named(row[0], {.db = catalog.fold(row[1]), .table = catalog.fold(row[2])}, row[3], true);
      if (trigger) found.push_back(std::move(*trigger));
    }
    return found;
  }

  // A table's row in the head has the stem, whether it is trusted, and the database.
  std::vector<sql::Trigger> hidden_triggers(const Head& head, const std::vector<sql::Trigger>& visible,
                                            const std::vector<TableName>& tables) override {
    std::set<std::string> names;
    for (const sql::Trigger& trigger : visible) names.insert(trigger.name);
    std::map<std::string, TableName> captured;
    for (const TableName& table : tables) captured[sql::head_name_of(sql::table_number(table))] = table;
    std::vector<sql::Trigger> found;
    for (const auto& [name, value] : head) {
      const std::vector<std::string_view> words = split(value, ' ');
      if (words.size() != 3) continue;
      const TableName on =
          captured.contains(name) ? captured[name] : TableName{.db = from_hex(words[2]).value_or(""), .table = name};
      for (const char letter : letters()) {
        std::optional<sql::Trigger> trigger =
            sql::Trigger::named(std::string(words[0]) + letter, on, "", words[1] == "trusted");
        if (!trigger || names.contains(trigger->name) || !is_withheld(*trigger)) continue;
        trigger->is_hidden = true;
        found.push_back(std::move(*trigger));
      }
    }
    return found;
  }

  void distrust(std::uint64_t table) override {
    session_.query(fmt::format("UPDATE {} SET value = REPLACE(value, ' trusted ', ' distrusted ') WHERE name = '{}'",
                               head_, sql::head_name_of(table)));
  }

  // They are made one by one, in this order: whatever row a sink hears of meanwhile, it hears of all that follows.
  [[nodiscard]] std::string_view letters() const override { return "dui"; }

  Statements create_tables(const std::string& pipeline) override {
    Statements statements = {
        fmt::format(
            "CREATE TABLE IF NOT EXISTS {} (\n  cdc_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, tbl BIGINT NOT "
            "NULL, "
            "layout BIGINT NOT NULL, generation INT NOT NULL,\n  op BINARY(1) NOT NULL, made_at DATETIME(3) NOT NULL, "
            "old_row LONGBLOB, new_row LONGBLOB\n) ENGINE = InnoDB",
            changes_),
        fmt::format("CREATE TABLE IF NOT EXISTS {} (name VARBINARY(64) NOT NULL PRIMARY KEY, value BLOB NOT NULL) "
                    "ENGINE = InnoDB",
                    head_),
        fmt::format("REPLACE INTO {} VALUES ('format', '{}'), ('pipeline', x'{}'), ('progress', '')", head_,
                    sql::shadow_format, to_hex(pipeline))};
    // Then someone else runs these, and the account needs no more than this.
    if (!source_.has_privilege("DELETE", source_.home()) || !source_.has_privilege("UPDATE", source_.home())) {
      statements.push_back(fmt::format("GRANT SELECT, DELETE ON {} TO {}", changes_, source_.account()));
      statements.push_back(fmt::format("GRANT SELECT, UPDATE ON {} TO {}", head_, source_.account()));
    }
    return statements;
  }

  // The new triggers are made before the old are dropped. Locking the table instead would lock the shadow table too,
  // and with it every captured table.
  Statements create_triggers(const sql::TriggerPlan& plan) override {
    // A trigger keeps the mode that it was made in. Unless that is strict, an oversized image becomes NULL.
    Statements statements = {
        "SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES', lock_wait_timeout = 1"};
    for (const sql::Trigger& old : plan.old) {
      if (!plan.succeeds(old)) statements.push_back(drop(old));
    }
    if (plan.after_gap) {
      statements.push_back(
          fmt::format("INSERT INTO {} (tbl, layout, generation, op, made_at) VALUES ({}, 0, 0, 'x', UTC_TIMESTAMP(3))",
                      changes_, plan.build.table));
    }
    for (const char letter : letters()) statements.push_back(create_trigger(plan, prefix_, letter, changes_));
    for (const sql::Trigger& old : plan.old) statements.push_back(drop(old));
    statements.push_back(fmt::format("REPLACE INTO {} VALUES ('{}', '{} trusted {}')", head_,
                                     sql::head_name_of(plan.build.table), plan.build.stem(prefix_),
                                     to_hex(plan.shown.name.db)));
    return statements;
  }

  Statements drop_triggers(const std::vector<sql::Trigger>& triggers) override {
    Statements statements = {"SET NAMES utf8mb4, lock_wait_timeout = 1"};
    for (const sql::Trigger& trigger : triggers) statements.push_back(drop(trigger));
    return statements;
  }

  std::string forget(std::uint64_t table) override {
    return fmt::format("DELETE FROM {} WHERE name = '{}'", head_, sql::head_name_of(table));
  }

  Statements drop_tables() override {
    if (source_.home().empty() || (!exists(changes_) && !exists(head_))) return {};
    return {fmt::format("DROP TABLE IF EXISTS {}, {}", changes_, head_)};
  }

  [[nodiscard]] std::string for_script(const std::string& statement) const override {
    return statement.starts_with("CREATE TRIGGER") ? "DELIMITER //\n" + statement + "//\nDELIMITER ;" : statement + ";";
  }

  std::vector<std::string> privileges_to_install() override {
    return {fmt::format("GRANT CREATE, DROP, INSERT, UPDATE, DELETE, SELECT, TRIGGER ON {}.* TO {}; and TRIGGER on any "
                        "other captured database",
                        quote_name(source_.home()), source_.account()),
            "with the binary log on, also: SET GLOBAL log_bin_trust_function_creators = 1;"};
  }

  sql::ShadowPiece read(const std::string& after, std::size_t limit, Arena& arena) override {
    session_.stream(
        fmt::format("SELECT cdc_id, tbl, layout, generation, op, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', made_at), "
                    "old_row, new_row "
                    "FROM {} WHERE cdc_id > {} ORDER BY cdc_id LIMIT {}",
                    changes_, after.empty() ? 0 : runs_of(after).back().last, limit));
    sql::ShadowPiece piece;
    std::vector<Run> runs;
    for (auto fields = session_.next_row(); !fields.empty(); fields = session_.next_row()) {
      piece.is_last = piece.rows.empty() || arena.bytes() < sql::ShadowPiece::most_bytes;
      if (!piece.is_last) continue;
      const std::int64_t id = number_of(fields[0]);
      if (runs.empty() || runs.back().last + 1 != id) runs.push_back({.first = id});
      runs.back().last = id;
      piece.rows.push_back({.build = sql::Build::of(fields[1], fields[2], fields[3]),
                            .ts_ms = number_of(fields[5]) / 1000,
                            .before = arena.copy(fields[6]),
                            .after = arena.copy(fields[7])});
      piece.rows.back().may_be_undone = piece.rows.back().set_op(fields[4]);
    }
    piece.is_last &= piece.rows.size() < limit;
    piece.receipt = join_each(runs, ",", [](const Run& run) { return fmt::format("{}-{}", run.first, run.last); });
    return piece;
  }

  sql::ImageDecoder decoder(const Table& shown) override { return image_decoder(shown, source_.charsets()); }
  [[nodiscard]] bool logs_idle_updates() const override { return true; }

  bool remove(const std::string& receipt, const std::string& from, const std::string& to) override {
    if (!by_ranges_) {
      // A server that logs statements refuses writes under READ COMMITTED.
      by_ranges_ = session_.value("SELECT @@log_bin AND @@binlog_format = 'STATEMENT'") == "0";
      session_.query("SET innodb_lock_wait_timeout = 1");
    }
    try {
      return remove(runs_of(receipt), *by_ranges_, from, to);
    } catch (const ServerError& error) {
      if (!error.is_about_a_lock()) throw;
      session_.query("ROLLBACK");
      return remove(runs_of(receipt), false, from, to);
    }
  }

  Backlog backlog(const std::string& /*after*/) override {
    const Result result =
        session_.query("SELECT COUNT(*), TIMESTAMPDIFF(MICROSECOND, MIN(made_at), UTC_TIMESTAMP(3)) FROM " + changes_);
    return {.rows = static_cast<std::uint64_t>(number_of(result.rows.at(0)[0])),
            .age_ms = number_of(result.rows.at(0)[1]) / 1000};
  }

 private:
  static std::string drop(const sql::Trigger& trigger) {
    return "DROP TRIGGER IF EXISTS " + quote_name(TableName{.db = trigger.on.db, .table = trigger.name});
  }

  // To an account that may not read it, a table is as good as missing.
  bool exists(const std::string& table) {
    return session_.try_query("SELECT 1 FROM " + table + " LIMIT 0").has_value();
  }

  // The catalog lists triggers only to an account that may drop them. But it refuses to show one only if it exists.
  bool is_withheld(const sql::Trigger& trigger) {
    try {
      session_.query("SHOW CREATE TRIGGER " + quote_name(TableName{.db = trigger.on.db, .table = trigger.name}));
      return true;
    } catch (const ServerError& error) {
      if (!error.is_denial() && !error.is_about_a_changed_table() && error.code() != no_such_trigger) throw;
      return error.is_denial();
    }
  }

  bool remove(const std::vector<Run>& runs, bool by_ranges, const std::string& from, const std::string& to) {
    if (by_ranges) session_.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    session_.query("BEGIN");
    bool is_sound = session_
                        .query(fmt::format("UPDATE {} SET value = {} WHERE name = 'progress' AND value = {}", head_,
                                           quote_text(to), quote_text(from)))
                        .affected == 1;
    std::vector<std::int64_t> ids;
    for (const Run& run : runs) {
      if (by_ranges && run.size() >= shortest_range) {
        // The limit keeps it from going on to the next row, which may be uncommitted.
        const Result removed =
            session_.query(fmt::format("DELETE FROM {} WHERE cdc_id BETWEEN {} AND {} ORDER BY cdc_id LIMIT {}",
                                       changes_, run.first, run.last, run.size()));
        is_sound &= std::cmp_equal(removed.affected, run.size());
      } else {
        for (std::int64_t id = run.first; id <= run.last; ++id) ids.push_back(id);
      }
    }
    for (std::size_t first = 0; first < ids.size(); first += ids_per_statement) {
      const auto some = std::span(ids).subspan(first, std::min(ids_per_statement, ids.size() - first));
      // With IN (...), the server may choose to scan the table.
      const std::string list =
          join_each(some, " UNION ALL ", [](std::int64_t id) { return fmt::format("SELECT {} id", id); });
      is_sound &=
          session_
              .query(fmt::format("DELETE {0} FROM ({1}) ids STRAIGHT_JOIN {0} FORCE INDEX (PRIMARY) ON cdc_id = ids.id",
                                 changes_, list))
              .affected == some.size();
    }
    session_.query(is_sound ? "COMMIT" : "ROLLBACK");
    return is_sound;
  }

  Source& source_;
  Session& session_;
  const std::string prefix_;
  const std::string changes_;
  const std::string head_;
  std::optional<bool> by_ranges_;
};

}  // namespace

std::unique_ptr<sql::Shadow> Source::shadow(const std::string& prefix) {
  return std::make_unique<Shadow>(*this, prefix);
}

std::vector<sql::Shadow::Head> Source::installations() {
  std::vector<sql::Shadow::Head> heads;
  for (const auto& row : session_
                             .query("SELECT table_schema, table_name FROM information_schema.tables "
                                    "WHERE table_name LIKE '\\_tailrace\\_%\\_head'")
                             .rows) {
    const auto rows =
        session_.try_query("SELECT name, value FROM " + quote_name(TableName{.db = row[0], .table = row[1]}));
    if (rows) heads.push_back(sql::head_of(*rows));
  }
  return heads;
}

}  // namespace tailrace::mysql
