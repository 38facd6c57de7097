#include "tailrace/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "engine/wiring.h"
#include "sinks/json.h"
#include "strategies/log/postgres/wal_strategy.h"
#include "strategies/timestamp/stamped_table.h"

namespace tailrace {
namespace {

// A JSON string is a TOML string too.
std::string toml_text(std::string_view text) {
  std::string escaped;
  for (const char c : json::quote(text)) {
    if (c == '{' && escaped.ends_with('$')) escaped += '$';
    escaped += c == '\x7f' ? "\\u007f" : std::string(1, c);
  }
  return escaped;
}

// Yes or no, and why.
struct Answer {
  bool yes = false;
  std::string why;

  [[nodiscard]] std::string text(std::string_view question) const {
    return fmt::format("{} {}{}{}", question, yes ? "Yes" : "No", why.empty() ? "." : ": ", why);
  }
};

Answer first_error(const std::vector<Finding>& findings) {
  const auto error = std::ranges::find(findings, Severity::error, &Finding::severity);
  if (error == findings.end()) return {.yes = true};
  return {.why = error->problem + (error->remedies.empty() ? "" : " (" + error->remedies.front() + ")")};
}

struct Stamp {
  std::string column;  // Empty if there is none.
  Answer is_indexed;
  bool is_safe = false;
  bool assumes_zone = false;
};

class Advisor {
 public:
  explicit Advisor(const Questions& questions) : questions_(questions), url_(DatabaseUrl::parse(questions.url)) {
    if (questions.zone) timestamp::require_zone(*questions.zone);
    pipeline_ = {.capture = {.pipeline = "init"},
                 .source = sql::Address(url_, std::filesystem::current_path()),
                 .strategy = "log"};
    if (questions.tables.empty() && pipeline_.source.home().empty()) {
      throw Error(ErrorKind::unfit, "nothing says what to capture",
                  {"end the URL with /DATABASE, or name the tables with --table"});
    }
    pipeline_.capture.tables = {questions.tables.empty() ? std::vector<std::string>{"*"} : questions.tables,
                                pipeline_.source.home()};
    source_ = pipeline_.source.open_source({});
  }

  Advice run() {
    const std::vector<TableName> names = source_->tables(pipeline_.capture.tables);
    const std::vector<sql::TableFacts> tables = source_->inspect(names);
    if (tables.empty()) {
      throw Error(ErrorKind::unfit, "there is no table that matches and that the account can see",
                  {"check the URL's database and --table, and that the account has SELECT"});
    }
    if (questions_.column &&
        std::ranges::none_of(tables, [&](const sql::TableFacts& table) { return named_stamp(table) != nullptr; })) {
      throw Error(ErrorKind::unfit, fmt::format(R"(no table has a column "{}")", questions_.column.value_or("")),
                  {"correct --column, or leave it out"});
    }
    log_ = ask_log();
    if (log_.yes && pipeline_.source.postgres() != nullptr)
      log_obstacles_ = postgres::wal_obstacles(pipeline_.capture, *pipeline_.source.postgres());
    horizon_ = source_->horizon()->look();
    triggers_ = first_error(source_->check(sql::Source::Use::triggers, {}));
    Advice advice;
    for (const sql::TableFacts& table : tables) advice.tables.push_back(advise(table));
    for (const TableAdvice& table : advice.tables) {
      advice.config += fmt::format("# {}: {}\n", printable(table.table, false),
                                   table.strategy.empty() ? "no strategy fits" : table.strategy);
      for (const std::string& reason : table.reasons)
        advice.config += fmt::format("#   {}\n", printable(reason, false));
    }
    for (const Finding& hidden : source_->check_sight(pipeline_.capture.tables, names))
      advice.config += fmt::format("# Warning: {}\n", printable(hidden.problem, false));
    advice.config += "\nstate = \"state\"\n";
    for (const std::string_view strategy : sql::strategy_names) advice.config += pipeline_text(std::string(strategy));
    return advice;
  }

 private:
  // What the config says of one strategy's tables.
  struct Group {
    std::vector<std::string> patterns;
    std::string sections;
  };

  Answer ask_log() {
    if (!questions_.may_read_log) return {.why = "it is ruled out"};
    if (url_.database == Database::sqlite) return {.why = "SQLite has no log that can be read"};
    PipelineSettings server = pipeline_;
    server.capture.tables = {};
    return first_error(make_strategy(server, *open_memory_store())->check(Occasion::later_run, {}));
  }

  Answer ask_triggers(const sql::TableFacts& table) {
    if (!questions_.bears_triggers) return {.why = "it is ruled out"};
    if (!table.trigger_obstacle.empty()) return {.why = table.trigger_obstacle};
    if (!triggers_.yes) return triggers_;
    return {true, source_->may_install(table.shape.name) ? "as far as the database can tell; if not, pass --triggers no"
                                                         : "but this account may not install one, so a DBA has to"};
  }

  [[nodiscard]] const Column* named_stamp(const sql::TableFacts& table) const {
    for (const Column& column : table.shape.columns) {
      if (equal_ignoring_case(column.name, questions_.column.value_or(""))) return &column;
    }
    return nullptr;
  }

  Stamp ask_stamp(const sql::TableFacts& table) {
    std::vector<std::string> candidates = timestamp::likely_stamps(table);
    if (const Column* const named = named_stamp(table)) candidates = {named->name};
    if (candidates.empty())
      return {.is_indexed = {.why = "no column looks like one; if one is, name it with --column"}};
    const std::string& column = candidates.front();
    try {
      timestamp::StampedTable stamped(table, ColumnRules().project(table.shape)->table,
                                      {.column = column, .zone = questions_.zone});
      const std::optional<timestamp::StampFormat> format = stamped.format(*source_, horizon_);
      const std::string doubt = stamped.doubt(horizon_);
      return {.column = column,
              .is_indexed = {stamped.is_indexed(),
                             fmt::format(R"("{}"{}{})", column, stamped.is_indexed() ? "" : " has no index",
                                         doubt.empty() ? "" : ", and " + doubt)},
              .is_safe = doubt.empty(),
              .assumes_zone = format && format->assumes_zone()};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unfit) throw;
      return {.is_indexed = {.why = error.what()}};
    }
  }

  TableAdvice advise(const sql::TableFacts& table) {
    const TableName& name = table.shape.name;
    const Answer log = log_obstacles_.contains(name) ? first_error({log_obstacles_.at(name)}) : log_;
    const Answer triggers = ask_triggers(table);
    const Stamp stamp = ask_stamp(table);
    const Answer deletes{questions_.needs_deletes, questions_.needs_deletes ? "unless you pass --deletes no" : ""};
    TableAdvice advice{.table = name.text(),
                       .reasons = {log.text("Can the log be read?"), deletes.text("Must deletes be seen?"),
                                   triggers.text("Can writes bear a trigger?"),
                                   stamp.is_indexed.text("Is there an indexed update stamp?")}};
    const auto decide = [&](const char* strategy, const char* why) {
      advice.strategy = strategy;
      advice.reasons.emplace_back(why);
    };
    const bool has_stamp = !stamp.column.empty();
    if (log.yes) {
      decide("log", "The log has every change, in order, at no cost to the application.");
    } else if (stamp.is_indexed.yes && !deletes.yes) {
      decide("timestamp", "Stamps give each row's latest state, and need only SELECT.");
    } else if (triggers.yes && (!has_stamp || source_->may_install(name))) {
      decide("trigger", "Triggers see every change, deletes too. Install them with `tailrace install`.");
    } else if (has_stamp) {
      decide("timestamp", deletes.yes ? "Stamps need only SELECT, and a sweep finds the deletes."
                                      : "Stamps need only SELECT. Index them, or each pass reads the whole table.");
    } else {
      decide("", "Give it an update stamp and a key, or allow the log or triggers.");
    }
    Group& group = groups_[advice.strategy];
    group.patterns.push_back(TablePattern::exactly(name));
    if (advice.strategy != "timestamp") return advice;
    // A section's name is not expanded.
    group.sections += fmt::format("\n[pipeline.table.{}.timestamp]\ncolumn = {}\n", json::quote(group.patterns.back()),
                                  toml_text(stamp.column));
    if (deletes.yes || !stamp.is_safe)
      group.sections += deletes.yes ? "hard_deletes = true\n"
                                    : "hard_deletes = true  # Its sweep also finds rows that commit late.\n";
    if (questions_.zone) group.sections += fmt::format("zone = {}\n", toml_text(*questions_.zone));
    if (stamp.assumes_zone) group.sections += zone_line();
    return advice;
  }

  // Today's offset would hide rows once the clocks go back.
  [[nodiscard]] std::string zone_line() const {
    if (horizon_.seasons)
      return "# zone = \"AREA/CITY\"  # Name the stamps' own. Until then the database's is followed.\n";
    return fmt::format("zone = {}  # The database's. Correct it if the stamps are in another.\n",
                       toml_text(horizon_.zone));
  }

  std::string pipeline_text(const std::string& strategy) {
    if (!groups_.contains(strategy)) return {};
    const Group& group = groups_[strategy];
    const bool is_file = url_.database == Database::sqlite;
    std::string name = is_file ? std::filesystem::path(url_.name).stem().string() : url_.name;
    if (name.empty()) name = "source";
    return fmt::format(
        "\n[[pipeline]]\nname = {}\nsource = {}{}\nstrategy = \"{}\"\ntables = [{}]\n{}{}\n[[pipeline.sink]]\nname = "
        "\"out\"\ntype = \"stdout\"\n",
        toml_text(name + "_" + strategy), toml_text(is_file ? "sqlite:" + pipeline_.source.text() : questions_.url),
        url_.password ? R"(  # Better: leave the password out, and add password = "${NAME}".)" : "", strategy,
        join_each(group.patterns, ", ", toml_text),
        strategy == "log" && pipeline_.source.postgres() == nullptr
            ? ""
            : "max_backlog = \"10GB\"  # Past this, tailrace lets go of a sink that is stalled.\n",
        group.sections);
  }

  const Questions& questions_;
  const DatabaseUrl url_;
  PipelineSettings pipeline_;
  std::unique_ptr<sql::Source> source_;
  Answer log_;
  std::map<TableName, Finding> log_obstacles_;
  Answer triggers_;  // For the server as a whole.
  sql::Horizon horizon_;
  std::map<std::string, Group> groups_;
};

}  // namespace

Advice advise(const Questions& questions) { return Advisor(questions).run(); }

}  // namespace tailrace
