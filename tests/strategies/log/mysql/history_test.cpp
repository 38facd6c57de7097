#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <set>

#include "core/column_rules.h"
#include "core/text.h"
#include "sinks/json.h"
#include "sql/address.h"
#include "sql/mysql/table_scan.h"
#include "strategies/log/mysql/ddl/fill.h"
#include "strategies/log/mysql/row_metadata.h"
#include "strategies/log/mysql/schema_history.h"
#include "strategies/log/mysql/server.h"
#include "tests/strategies/log/mysql/random_ddl.h"
#include "tests/support/servers.h"

namespace tailrace::test::history {
namespace {

using mysql::Definition;
using Effect = mysql::SchemaHistory::Effect;
using Row = std::map<std::string, std::string>;

std::string as_json(const Value& value) {
  Buffer text;
  text.keep(json::write_value(text.reserve(json::most_bytes(value)), value));
  return std::string(text.view());
}

// All that decoding and later DDL depend on.
std::string outline(const Definition& table) {
  const Table shape = table.shape();
  std::string text = fmt::format("{} {} key {}:", table.engine, table.collation, shape.key_index);
  for (const KeyPart& part : shape.key) text += fmt::format(" {}{}", part.column, part.descending ? "-" : "");
  for (const Column& column : shape.columns) {
    // Servers show the labels of a binary column each in their own way.
    const std::string type = column.charset == "binary" ? column.type.substr(0, 3) : column.type;
    text += fmt::format("\n{} {} {} {}", column.name, type, column.nullable ? "null" : "not null", column.collation);
  }
  std::set<std::string> unique;
  for (const mysql::IndexDefinition& index : table.indexes) {
    const auto column_of = [](const auto& part) { return part.column; };
    if (index.unique)
      unique.insert(fmt::format("\nunique {} ({})", index.name, join_each(index.parts, ",", column_of)));
  }
  return text + join_each(unique, "", std::identity());
}

// One table under random DDL, with a history that follows the server's log.
class Experiment {
 public:
  int statements = 0;
  int not_followed = 0;
  int kept_columns = 0;
  int fills = 0;

  Experiment(Server& server, unsigned seed)
      : name_{.db = server.create_database(), .table = "t"},
        session_(server.connect(name_.db)),
        binlog_(*sql::Address(DatabaseUrl::parse(server.url(name_.db)), "").mysql(), {}),
        filter_({"*"}, name_.db),
        history_({}, filter_),
        random_(seed) {
    session_->query("SET foreign_key_checks = 0");
    session_->query("CREATE TABLE parent (id INT PRIMARY KEY)");
    history_.put_database(name_.db, binlog_.catalog().database_collations().at(name_.db));
    history_.know_all_of(name_.db);
    reader_ = binlog_.read_from(binlog_.end());
  }

  void step() {
    if (random_.one_in(6) && attempt(random_.session_setting())) catch_up();
    if (table_ && (random_.one_in(60) || table_->columns.size() > 9)) {
      attempt("DROP TABLE t");
      catch_up();
      table_.reset();
      script_.clear();
    }
    if (table_ && rows_.size() < 3 && attempt(random_.insert(*table_))) {
      catch_up();
      if (table_) rows_ = read_rows(*table_);
    }
    const std::string sql = table_ ? random_.alter(*table_) : random_.create("t");
    if (attempt(sql)) check();
  }

 private:
  bool attempt(const std::string& sql) {
    try {
      session_->query(sql);
      script_ += sql + ";\n";
      return true;
    } catch (const mysql::ServerError& error) {
      if (error.kind() == ErrorKind::transient && error.code() >= 2000 && error.code() < 3000)
        FAIL(script_ << sql << "\nhas ended the server");
      return false;
    }
  }

  std::optional<Effect> catch_up() {
    std::optional<Effect> last;
    mysql::Dialect& dialect = binlog_.dialect();
    const mysql::LogOffset end = mysql::LogOffset::of(binlog_.end());
    while (reader_->in_transaction() || reader_->cursor() < end) {
      const mysql::LogReader::Step step = reader_->next(Deadline::max());
      if (step == mysql::LogReader::Step::table_map) check_table_map();
      if (step != mysql::LogReader::Step::statement) continue;
      history_.apply(dialect.statement_of(reader_->query()), dialect.context_of(reader_->event(), reader_->query()),
                     [&](const Effect& effect) { last = effect; });
    }
    return last;
  }

  void check_table_map() {
    const mysql::TableMapEvent map = mysql::TableMapEvent::parse(reader_->event());
    if (map.database != name_.db || !table_) return;
    const mysql::RowMetadata metadata(map, binlog_.dialect());
    const Table shape = table_->shape();
    INFO(script_);
    CHECK(metadata.allows(shape));
    CHECK(mysql::RowPlan::compile(shape, ColumnRules().project(shape), metadata.wire(), binlog_.dialect().spelling()));
  }

  std::vector<Row> read_rows(const Definition& table) {
    const ProjectionPtr shown = ColumnRules().project(table.shape());
    const mysql::TableScan scan(shown, binlog_.dialect().spelling().charsets);
    Arena arena;
    std::vector<Row> rows;
    if (!scanner_) scanner_ = binlog_.connect();
    scanner_->stream(scan.select_all());
    for (auto fields = scanner_->next_row(); !fields.empty(); fields = scanner_->next_row()) {
      const Value* value = scan.decode(fields, arena);
      Row& row = rows.emplace_back();
      for (const Column& column : shown->table.columns) row[column.name] = as_json(*value++);
    }
    return rows;
  }

  void check() {
    ++statements;
    const std::optional<Effect> effect = catch_up();
    table_ = binlog_.catalog().define(std::array{name_}).at(0);
    const std::vector<Row> before = std::exchange(rows_, read_rows(*table_));
    INFO(script_);
    const std::optional<Definition> followed = history_.find(name_);
    if (!followed) {
      ++not_followed;
      if (effect && !harness::environment("TAILRACE_DDL_STEPS").empty())
        WARN(effect->not_understood << ": " << script_.substr(script_.rfind('\n', script_.size() - 2) + 1));
    } else if (outline(*followed) != outline(*table_)) {
      CHECK(outline(*followed) == outline(*table_));
    } else if (effect && effect->before && effect->after && effect->moves_rows.empty()) {
      check_rows(*effect->after, before);
    }
    // A history also starts from the catalog.
    if (!followed || outline(*followed) != outline(*table_) || random_.one_in(20)) history_.put(*table_);
  }

  void check_rows(const mysql::ddl::Outcome& outcome, const std::vector<Row>& before) {
    for (std::size_t i = 0; i < outcome.columns.size(); ++i) {
      const std::optional<std::string>& source = outcome.columns[i].source;
      const Column& column = outcome.table.columns[i].column;
      if (outcome.columns[i].is_rewritten || before.empty()) continue;
      Arena arena;
      std::multiset<std::string> foretold;
      std::multiset<std::string> found;
      const std::optional<mysql::Fill>& given = outcome.columns[i].fill;
      const std::string filled = given ? as_json(mysql::ddl::value_of(*given, column, arena)) : "not foretold";
      for (const Row& row : before) foretold.insert(source ? row.at(*source) : filled);
      for (const Row& row : rows_) found.insert(row.at(column.name));
      INFO(column.name);
      CHECK(foretold == found);
      ++(source ? kept_columns : fills);
    }
  }

  const TableName name_;
  const std::unique_ptr<mysql::Session> session_;
  mysql::BinlogServer binlog_;
  std::unique_ptr<mysql::Session> scanner_;
  std::unique_ptr<mysql::LogReader> reader_;
  const TableFilter filter_;
  mysql::SchemaHistory history_;
  RandomDdl random_;
  std::optional<Definition> table_;
  std::vector<Row> rows_;
  std::string script_;
};

unsigned setting(const char* name, unsigned otherwise) {
  return parse_number<unsigned>(harness::environment(name)).value_or(otherwise);
}

}  // namespace

TEST_CASE("after random DDL the history agrees with the catalog, and foretells the rows", "[history]") {
  on_servers(all_kinds(), [](Server& server) {
    Experiment experiment(server, setting("TAILRACE_DDL_SEED", 1));
    const int steps = static_cast<int>(setting("TAILRACE_DDL_STEPS", 400));
    for (int i = 0; i < steps; ++i) experiment.step();
    CHECK(experiment.statements > steps / 5);
    CHECK(experiment.not_followed <= experiment.statements / 30);
    CHECK(experiment.kept_columns > steps / 5);
    CHECK(experiment.fills > steps / 50);
  });
}

}  // namespace tailrace::test::history
