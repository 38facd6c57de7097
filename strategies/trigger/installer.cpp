#include "strategies/trigger/installer.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.h"
#include "core/log.h"
#include "core/packing.h"
#include "core/text.h"
#include "core/thread.h"

namespace tailrace::trigger {
namespace {

constexpr std::chrono::seconds patience_with_other_installers{10};
constexpr Duration pause_for_other_installers{2};

// All that a table's triggers depend on.
std::uint64_t layout_of(const sql::TableFacts& facts, const Table& shown) {
  Packer all;
  for (const Column& column : shown.columns) {
    const auto origin =
        std::ranges::find(facts.shape.columns, column.name, &Column::name) - facts.shape.columns.begin();
    // The place tells a column from an earlier one of its name.
    all.text(column.name).text(column.type).text(column.charset).signed_number(origin);
    if (column.is_masked()) all.text("marker");
  }
  for (const KeyPart& part : shown.key) all.number(part.column);
  return hash64(all.texts(facts.recipe).bytes()) >> 16U;
}

}  // namespace

std::optional<Finding> obstacle_of(const sql::TableFacts& facts, const ColumnRules& rules) {
  const TableName& name = facts.shape.name;
  const auto hashed = std::ranges::find_if(facts.shape.columns, [&](const Column& column) {
    return facts.shape.key.empty() && rules.keeps(name, column) &&
           rules.masks().method(name, column.name) == Mask::Method::hash;
  });
  if (hashed != facts.shape.columns.end()) {
    return Finding{
        .problem = fmt::format(R"(triggers cannot hash "{}" of {}, which has no key by which to read it)", hashed->name,
                               name.text()),
        .remedies = {"give the table a primary key, redact the column, or capture the table by the log strategy"}};
  }
  if (facts.trigger_obstacle.empty()) return std::nullopt;
  return Finding{
      .problem = fmt::format("triggers cannot serve {}: {}", facts.shape.name.text(), facts.trigger_obstacle),
      .remedies = {"change that, or leave the table out of `tables` and capture it by another strategy"}};
}

Installer::Installer(const Capture& capture, const sql::Address& address, sql::Source& source, std::stop_token cancel)
    : capture_(capture),
      address_(address),
      source_(source),
      cancel_(std::move(cancel)),
      prefix_(sql::shadow_prefix(capture.pipeline, address.home())),
      shadow_(source.shadow(prefix_)) {}

std::optional<sql::Shadow::Head> Installer::head() {
  std::optional<sql::Shadow::Head> head = shadow_->head();
  if (!head || !head->contains("format")) return std::nullopt;
  if (const std::string& format = head->at("format"); parse_number<int>(format).value_or(0) > sql::shadow_format) {
    throw Error(ErrorKind::unfit,
                fmt::format("the shadow table has format {}, and this tailrace knows only up to {}", format,
                            sql::shadow_format),
                {"run the later tailrace that made it"});
  }
  return head;
}

Error Installer::not_installed() const {
  return {ErrorKind::unfit,
          "its shadow table and triggers are not installed, or the account may not read them",
          {fmt::format("to install them: tailrace install {}", capture_.config),
           fmt::format("for the SQL, which a DBA can apply: tailrace install {} --dry-run", capture_.config)}};
}

void Installer::survey(const sql::Shadow::Head& head, const std::vector<TableName>& tables) {
  head_ = head;
  captured_ = {tables.begin(), tables.end()};
  std::vector<sql::Trigger> all = shadow_->triggers();
  std::ranges::move(shadow_->hidden_triggers(head, all, tables), std::back_inserter(all));
  triggers_.clear();
  generations_.clear();
  for (sql::Trigger& trigger : all) {
    if (trigger.prefix != prefix_) continue;
    generations_[trigger.build.table] = std::max(generations_[trigger.build.table], trigger.build.generation);
    triggers_[trigger.on].push_back(std::move(trigger));
  }
}

Standing Installer::standing(const sql::TableFacts& facts, const Table& shown) const {
  Standing standing{.build = {.table = sql::table_number(shown.name), .layout = layout_of(facts, shown)}};
  if (const auto found = triggers_.find(shown.name); found != triggers_.end()) standing.triggers = found->second;
  if (const auto found = generations_.find(standing.build.table); found != generations_.end())
    standing.build.generation = found->second;
  std::ranges::sort(standing.triggers, {}, &sql::Trigger::name);
  standing.has_gap = std::ranges::any_of(shadow_->letters(), [&](char letter) {
    return std::ranges::none_of(standing.triggers, [&](const sql::Trigger& trigger) {
      return trigger.letter == letter && trigger.enabled && trigger.build.table == standing.build.table;
    });
  });
  const auto is_current = [&](const sql::Trigger& trigger) { return trigger.build == standing.build; };
  standing.is_sound = !standing.has_gap && std::ranges::all_of(standing.triggers, is_current) &&
                      !obstacle_of(facts, capture_.columns) && head_.contains(sql::head_name_of(standing.build.table));
  if (standing.is_sound) {
    standing.identity = join_each(standing.triggers, "", [](const sql::Trigger& trigger) { return trigger.identity; });
  } else {
    ++standing.build.generation;
  }
  return standing;
}

sql::Statements Installer::mending(const sql::TableFacts& facts, const Table& shown, const Standing& standing) {
  if (const std::optional<Finding> obstacle = obstacle_of(facts, capture_.columns))
    throw Error(ErrorKind::unfit, obstacle->problem, obstacle->remedies);
  return shadow_->create_triggers({.facts = facts,
                                   .shown = shown,
                                   .build = standing.build,
                                   .old = standing.triggers,
                                   .after_gap = standing.has_gap});
}

std::vector<sql::Statements> Installer::tidying() {
  std::vector<sql::Statements> steps;
  for (const auto& [table, triggers] : triggers_) {
    if (!captured_.contains(table)) steps.push_back(shadow_->drop_triggers(triggers));
  }
  sql::Shadow::Head stale = head_;
  for (const TableName& table : captured_) stale.erase(sql::head_name_of(sql::table_number(table)));
  for (const auto& [name, value] : stale) {
    const std::string stem = value.substr(0, value.find(' '));
    if (const std::optional<sql::Trigger> trigger = sql::Trigger::named(stem + "x", {}, "", true);
        trigger && name == sql::head_name_of(trigger->build.table)) {
      steps.push_back({shadow_->forget(trigger->build.table)});
    }
  }
  return steps;
}

// MySQL and MariaDB finish a CREATE TRIGGER whose client has gone, and keep that client's locks until then. Elsewhere
// it is in a transaction, and is rolled back.
std::unique_ptr<sql::Source> Installer::connect_alone() const {
  std::unique_ptr<sql::Source> source = address_.open_source(cancel_);
  if (address_.mysql() == nullptr) return source;
  const std::unique_ptr<sql::Locks> locks = source->locks(capture_.pipeline, true);
  for (const Deadline give_up = Clock::now() + patience_with_other_installers; !locks->hold_alone(prefix_ + " DDL");) {
    if (Clock::now() >= give_up || !sleep_for(pause_for_other_installers, cancel_))
      throw Error(ErrorKind::transient, "another connection is still changing the pipeline's triggers");
  }
  return source;
}

void Installer::apply(const sql::Statements& statements) {
  // The statements change the session's settings. A failure ends it, and with it any transaction.
  const std::unique_ptr<sql::Source> source = connect_alone();
  try {
    for (const std::string& statement : statements) source->session().query(statement);
  } catch (const sql::Failure& failure) {
    if (sql::is_done_already(failure)) throw sql::Failure(sql::Failure::Reason::changed_table, failure);
    if (!failure.is_denial()) throw;
    std::vector<std::string> remedies = {
        fmt::format("have a DBA apply what this prints: tailrace install {} --dry-run", capture_.config)};
    for (const std::string& grant : shadow_->privileges_to_install())
      remedies.push_back((remedies.size() == 1 ? "or " : "") + grant);
    throw sql::Failure(
        sql::Failure::Reason::denied,
        Error(ErrorKind::unfit, fmt::format("the account may not change the triggers: {}", failure.what()), remedies));
  }
}

void Installer::apply_all(const std::vector<sql::Statements>& steps) {
  for (const sql::Statements& step : steps) apply(step);
}

std::vector<std::string> Installer::script(const std::vector<sql::Statements>& steps) const {
  std::vector<std::string> lines;
  for (const sql::Statements& step : steps) {
    for (const std::string& statement : step) lines.push_back(shadow_->for_script(statement));
  }
  return lines;
}

std::vector<std::string> Installer::install(bool dry_run) {
  const std::optional<sql::Shadow::Head> existing = head();
  const std::vector<TableName> names = source_.tables(capture_.tables);
  survey(existing.value_or(sql::Shadow::Head()), names);
  std::vector<sql::Statements> steps;
  if (!existing) steps.push_back(shadow_->create_tables(capture_.pipeline));
  std::ranges::move(tidying(), std::back_inserter(steps));
  std::set<TableName> bare;
  for (const sql::TableFacts& facts : source_.inspect(names)) {
    const ProjectionPtr shown = capture_.columns.project(facts.shape);
    const Standing now = standing(facts, shown->table);
    if (!now.is_sound) steps.push_back(mending(facts, shown->table, now));
    if (now.triggers.empty()) bare.insert(facts.shape.name);
  }
  try {
    if (!dry_run) apply_all(steps);
  } catch (const Error&) {
    // Triggers that were to be replaced go on working, and the next install or run completes them.
    try {
      apply_all(removal(&bare, !existing && triggers_.empty()));
    } catch (const Error& second) {
      log::warn("what has been installed cannot be taken back: {}\n  to remove it: tailrace uninstall {}",
                second.what(), capture_.config);
    }
    throw;
  }
  return script(steps);
}

std::vector<sql::Statements> Installer::removal(const std::set<TableName>* only, bool with_tables) {
  // A trigger that is still being made would be missed, and be left without its table.
  if (address_.mysql() != nullptr) connect_alone().reset();
  const std::optional<sql::Shadow::Head> existing = head();
  survey(existing.value_or(sql::Shadow::Head()), source_.tables(capture_.tables));
  std::vector<sql::Statements> steps;
  // The triggers go first: without their table they would fail every write.
  for (const auto& [table, triggers] : triggers_) {
    if (only != nullptr && !only->contains(table)) continue;
    steps.push_back(shadow_->drop_triggers(triggers));
    if (existing && !with_tables) steps.push_back({shadow_->forget(sql::table_number(table))});
  }
  if (sql::Statements tables = with_tables ? shadow_->drop_tables() : sql::Statements(); !tables.empty())
    steps.push_back(std::move(tables));
  return steps;
}

std::vector<std::string> Installer::uninstall(bool dry_run) {
  const std::vector<sql::Statements> steps = removal(nullptr, true);
  if (!dry_run) apply_all(steps);
  return script(steps);
}

}  // namespace tailrace::trigger
