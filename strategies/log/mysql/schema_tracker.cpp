#include "strategies/log/mysql/schema_tracker.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "sql/mysql/column_type.h"
#include "strategies/log/mysql/check.h"

namespace tailrace::mysql {
namespace {

using Kind = Statement::Kind;

// Not CREATE TABLE IF NOT EXISTS: it either does nothing, or comes before the table's first row.
bool sets_shape(Kind kind) {
  return kind == Kind::create || kind == Kind::alter || kind == Kind::refill || kind == Kind::drop;
}

// Not by the types' words, which change with the server's version.
bool decodes_alike(const Table& a, const Table& b) {
  const auto essence = [](const Table& table) {
    std::vector<std::tuple<std::string, ColumnType::Base, bool, std::vector<std::string>, std::string>> columns;
    for (const Column& column : table.columns) {
      const ColumnType type = ColumnType::parse(column.type);
      const std::string charset = column.charset.starts_with("utf8") ? "utf8" : column.charset;
      if (!column.hidden) columns.emplace_back(column.name, type.base, type.is_unsigned, type.labels, charset);
    }
    return columns;
  };
  return essence(a) == essence(b);
}

bool drops_key(const Statement& statement, const Table& table) {
  return !table.key.empty() && std::ranges::any_of(statement.names, [&](const std::string& index) {
    return table.key_index.empty() || equal_ignoring_case(index, table.key_index);
  });
}

}  // namespace

void SchemaTracker::start(const TableLedger::Cause& cause) {
  std::vector<TablePtr> known;
  std::vector<TableName> unknown;
  for (const TableStates states = ledger_.states(); const TableStates::Entry& state : states.entries()) {
    if (!captures(state->name)) {
      ledger_.remove(state->name, cause);
    } else if (state->shape) {
      known.push_back(state->shape);
    } else {
      unknown.push_back(state->name);
    }
  }
  ledger_.describe(known, cause);  // The column rules may have changed.
  compare_with_catalog(known);
  describe(unknown, cause);
}

// A table map shows neither names, signs nor labels, so it does not give away every ALTER that bypassed the log.
void SchemaTracker::compare_with_catalog(const std::vector<TablePtr>& shapes) {
  std::vector<TableName> names;
  names.reserve(shapes.size());
  for (const TablePtr& shape : shapes) names.push_back(shape->name);
  for (const Table& now : server_.catalog().describe(names)) {
    if (decodes_alike(*ledger_.find(now.name)->shape, now)) continue;
    server_.catalog().settle(now.name);  // An ALTER that is under way gets into the log.
    if (!changes_ahead(now.name))
      ledger_.lose_track(now.name, "its columns have changed without a statement in the log");
  }
}

void SchemaTracker::describe(std::span<const TableName> names, const TableLedger::Cause& cause) {
  std::vector<TableName> wanted;
  for (const TableName& name : names) {
    if (seen_ahead(name)) continue;
    wanted.push_back(name);
    try {
      server_.catalog().settle(name);
    } catch (const ServerError& error) {
      if (!error.is_denial()) throw;
      throw Error(ErrorKind::unfit, fmt::format("{} matches `tables`, but the account may not read it", name.text()),
                  {fmt::format("GRANT SELECT ON {} to the account, or narrow `tables`", quote_name(name))});
    }
  }
  if (wanted.empty()) return;
  std::vector<Table> tables = server_.catalog().describe(wanted);
  search_ahead();
  std::set<TableName> missing(wanted.begin(), wanted.end());
  std::vector<TablePtr> shapes;
  for (Table& table : tables) {
    missing.erase(table.name);
    if (!seen_ahead(table.name)) shapes.push_back(std::make_shared<const Table>(std::move(table)));
  }
  ledger_.describe(shapes, cause);
  for (const TableName& name : missing) {
    if (!seen_ahead(name)) ledger_.remove(name, cause);
  }
}

bool SchemaTracker::changes_ahead(const TableName& name) {
  search_ahead();
  return seen_ahead(name);
}

bool SchemaTracker::seen_ahead(const TableName& name) const {
  return std::ranges::any_of(std::array{name, TableName{.db = name.db}}, [&](const TableName& key) {
    const auto found = last_ddl_.find(key);
    return found != last_ddl_.end() && found->second > reader_.cursor();
  });
}

void SchemaTracker::search_ahead() {
  const Mark end = server_.end();
  std::erase_if(last_ddl_, [&](const auto& entry) { return entry.second <= reader_.cursor(); });
  const Mark from = searched_ && LogOffset::of(*searched_) > reader_.cursor() ? *searched_ : reader_.mark();
  const bool is_at_end =
      from.server == end.server && LogOffset::of(from) >= LogOffset::of(end) && from.gtids == end.gtids;
  if (is_at_end || reader_.cursor() >= LogOffset::of(end)) return;
  const std::unique_ptr<LogReader> ahead = server_.read_from(from);
  while (ahead->in_transaction() || ahead->cursor() < LogOffset::of(end)) {
    if (ahead->next(Deadline::max()) != LogReader::Step::statement) continue;
    const Statement statement = server_.dialect().statement_of(ahead->query());
    if (statement.kind == Kind::drop_database) last_ddl_[{.db = statement.names.front()}] = ahead->cursor();
    if (!sets_shape(statement.kind)) continue;
    for (const TableName& name : statement.tables) {
      if (captures(name)) last_ddl_[name] = ahead->cursor();
    }
  }
  searched_ = ahead->mark();
}

TableStates::Entry SchemaTracker::meet(const TableName& name, const TableMapEvent& map,
                                       const TableLedger::Cause& cause) {
  const TableStates::Entry before = ledger_.find(name);
  if (!before || (!before->shape && before->phase != Phase::invalid)) {
    describe(std::array{name}, cause);
    if (const TableStates::Entry state = ledger_.find(name); !state || !state->shape) {
      ledger_.lose_track(name, "it has been altered or dropped since these rows, so their columns are not known");
    } else if (!before) {
      ledger_.unlogged_change(name, "the table appeared without a CREATE TABLE in the log", cause);
    }
  }
  if (const TableStates::Entry state = ledger_.find(name); state && TableLedger::flows(*state)) {
    const auto wire = map.columns();
    if (!wire || !RowPlan::compile(*state->shape, ledger_.shown(*state), *wire, server_.dialect().spelling()))
      ledger_.lose_track(name, "its rows in the log do not have the columns that it is known to have");
  }
  return ledger_.find(name);
}

void SchemaTracker::apply(const Statement& statement, const TableLedger::Cause& bare_cause) {
  const bool may_be_temporary = (reader_.event().flags & Event::uses_temporary_table) != 0;
  const std::string sql = server_.dialect().text_of(reader_.query());
  const TableLedger::Cause cause{.batch = bare_cause.batch, .origin = bare_cause.origin, .sql = sql};
  if (statement.kind == Kind::drop_database) {
    for (const TableStates states = ledger_.states(); const TableStates::Entry& state : states.entries()) {
      if (state->name.db == statement.names.front()) ledger_.remove(state->name, cause);
    }
  }
  const std::set<TableName> names(statement.tables.begin(), statement.tables.end());
  // Amazon RDS keeps its own tables in `mysql` up to date this way.
  const bool is_housekeeping =
      !names.empty() && std::ranges::all_of(names, [](const auto& n) { return n.db == "mysql"; });
  if (statement.kind == Kind::write && !is_housekeeping && !std::exchange(warned_of_statements_, true)) {
    log::warn(
        "pipeline \"{}\": a session logs statements instead of rows; what those change through triggers, views "
        "or stored functions cannot be seen\n  have every session use binlog_format = ROW",
        capture_.pipeline);
  }
  for (const TableName& name : names) {
    if (!captures(name)) continue;
    if (statement.kind == Kind::truncate && may_be_temporary && ledger_.find(name)) {
      ledger_.unlogged_change(name, "a TRUNCATE was of this table or of a temporary one with its name", cause);
    } else {
      apply_to(name, statement, cause);
    }
    if (statement.kind == Kind::write || !contains(to_lower(cause.sql), "references")) continue;
    for (const Finding& cascade : check_cascades(server_, std::array{name})) {
      log::warn(R"(pipeline "{}": {})", capture_.pipeline, cascade.problem);
    }
  }
}

void SchemaTracker::apply_to(const TableName& name, const Statement& statement, const TableLedger::Cause& cause) {
  const TableStates::Entry state = ledger_.find(name);
  const auto cannot_follow = [&] {
    ledger_.lose_track(name, fmt::format("tailrace cannot follow {}", statement.verb));
  };
  switch (statement.kind) {
    case Kind::create_if_missing:
      if (state) break;  // MySQL logs it even when it does nothing.
      [[fallthrough]];
    case Kind::create:
      ledger_.create(name, cause);
      describe(std::array{name}, cause);
      break;
    case Kind::alter:
      // A table that has had no event yet has nothing to get wrong.
      if (state && state->announced == 0 && state->phase == Phase::complete) {
        describe(std::array{name}, cause);
        break;
      }
      [[fallthrough]];
    case Kind::refill:
      // A name that is neither known nor there any more was only passed through, and a row under it would stop us.
      if (state || server_.catalog().settle(name)) cannot_follow();
      break;
    case Kind::drop_index:
      if (state && state->shape && drops_key(statement, *state->shape)) cannot_follow();
      break;
    case Kind::drop: ledger_.remove(name, cause); break;
    case Kind::truncate: ledger_.truncate(name, cause); break;
    case Kind::write:
      if (state)
        ledger_.unlogged_change(name, fmt::format("{} was logged as a statement, not as rows", statement.verb), cause);
      break;
    default: break;
  }
}

}  // namespace tailrace::mysql
