#include "strategies/log/mysql/statement.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace tailrace::mysql {
namespace {

using Kind = Statement::Kind;
using Words = std::initializer_list<std::string_view>;

class Parser {
 public:
  Parser(std::string_view sql, std::string_view database, Syntax syntax) : lexer_(sql, syntax), database_(database) {}

  Statement parse() && {
    // MariaDB's SET STATEMENT ... FOR, and common table expressions, stand before the statement proper.
    if (lexer_.accept("SET") && !(lexer_.accept("STATEMENT") && skip_to({"FOR"}) && lexer_.accept("FOR"))) return {};
    // MariaDB's ANALYZE runs the statement that follows it.
    if (lexer_.accept("ANALYZE") && (next_is({"TABLE", "TABLES", "LOCAL", "NO_WRITE_TO_BINLOG"}) ||
                                     !skip_to({"UPDATE", "DELETE", "INSERT", "REPLACE"})))
      return {};
    if (lexer_.accept("WITH")) skip_to({"UPDATE", "DELETE", "SELECT"});
    const Token verb = lexer_.take();
    if (verb.is("CREATE")) create();
    if (verb.is("ALTER")) alter();
    if (verb.is("DROP")) drop();
    if (verb.is("RENAME")) rename();
    if (verb.is("TRUNCATE")) truncate();
    if (verb.is("INSERT") || verb.is("REPLACE")) insert();
    if (verb.is("LOAD")) load();
    if (verb.is("REPAIR")) write_to_any_before({}, "REPAIR TABLE");  // It drops the rows that it cannot mend.
    if (verb.is("UPDATE")) write_to_any_before({"SET"}, "UPDATE");
    if (verb.is("DELETE")) write_to_any_before({"WHERE", "ORDER", "LIMIT", "RETURNING"}, "DELETE");
    // This is how a call of a stored function that writes is logged.
    if (verb.is("SELECT") || verb.is("DO") || verb.is("CALL")) found(Kind::write, "a stored function");
    if (verb.is("SAVEPOINT")) savepoint(Kind::savepoint);
    if (verb.is("ROLLBACK") && lexer_.accept("TO")) savepoint(Kind::rollback_to);
    if (verb.is("XA") && lexer_.accept("COMMIT")) found(Kind::xa_commit, "XA COMMIT");
    return std::move(result_);
  }

 private:
  void found(Kind kind, std::string_view verb) {
    result_.kind = kind;
    result_.verb = verb;
  }

  [[nodiscard]] bool next_is(Words words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return lexer_.peek().is(word); });
  }

  bool accept(Words words) {
    if (!next_is(words)) return false;
    lexer_.take();
    return true;
  }

  void skip_all(Words words) {
    while (next_is(words)) lexer_.take();
  }

  // Stops before one of `words` that is outside brackets. False at the end.
  bool skip_to(Words words) {
    for (int depth = 0; !lexer_.at_end(); lexer_.take()) {
      if (depth == 0 && next_is(words)) return true;
      if (lexer_.peek().is("(")) ++depth;
      if (lexer_.peek().is(")")) --depth;
    }
    return false;
  }

  // Takes all that is left. True if `word` is in it.
  bool skip_rest_for(std::string_view word) {
    bool seen = false;
    while (!lexer_.at_end()) seen |= lexer_.take().is(word);
    return seen;
  }

  bool accept_if_exists() {
    if (!lexer_.accept("IF")) return false;
    skip_all({"NOT", "EXISTS"});
    return true;
  }

  void accept_wait() {
    if (lexer_.accept("WAIT")) lexer_.take();
    lexer_.accept("NOWAIT");
  }

  void take_table() {
    lexer_.accept(".");  // 5.7 takes .name for a table in the current database.
    TableName name{.db = std::string(database_), .table = lexer_.take().text};
    if (lexer_.accept(".")) name.db = std::exchange(name.table, lexer_.take().text);
    result_.tables.push_back(std::move(name));
  }

  void create() {
    const bool replaces = lexer_.accept("OR") && lexer_.accept("REPLACE");
    if (lexer_.accept("TABLE")) {
      found(accept_if_exists() ? Kind::create_if_missing : Kind::create, "CREATE TABLE");
      take_table();
      // With row events the server leaves the SELECT out.
      if (skip_rest_for("SELECT")) found(Kind::refill, "CREATE TABLE ... SELECT, logged as a statement");
    } else if (replaces && accept({"DATABASE", "SCHEMA"})) {
      drop_database();
    } else if (lexer_.accept("UNIQUE") || (replaces && lexer_.peek().is("INDEX"))) {
      // It may become the key, or bring a hidden column.
      if (!skip_to({"ON"}) || !lexer_.accept("ON")) return;
      found(Kind::alter, "CREATE INDEX");
      take_table();
    }
  }

  void alter() {
    bool harmless = true;
    while (next_is({"ONLINE", "IGNORE"})) harmless &= !lexer_.take().is("IGNORE");
    if (!lexer_.accept("TABLE")) return;
    accept_if_exists();
    take_table();
    accept_wait();
    while (!lexer_.at_end()) {
      harmless &= alter_clause();
      // Clauses without a comma between them: options, partitioning, and the other table of an exchange.
      while (skip_to({",", "TABLE", "PARTITION", "ENGINE", "CONVERT", "VERSIONING"}) && !lexer_.accept(",")) {
        harmless = false;
        if (lexer_.take().is("TABLE")) take_table();
      }
    }
    const Kind change = brings_rows_ || result_.tables.size() > 1 ? Kind::refill : Kind::alter;
    found(harmless ? Kind::drop_index : change, "ALTER TABLE");
  }

  // Takes a clause's first words. True if it leaves the columns, the key and the rows as they are.
  bool alter_clause() {
    if (lexer_.accept("ADD")) {
      if (lexer_.accept("CONSTRAINT") && !next_is({"FOREIGN", "CHECK", "UNIQUE", "PRIMARY"})) lexer_.take();
      return accept({"INDEX", "KEY", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK", "PARTITION"});
    }
    if (lexer_.accept("DROP")) {
      if (!accept({"INDEX", "KEY"})) return accept({"FOREIGN", "CHECK"});
      accept_if_exists();
      result_.names.push_back(lexer_.take().text);
      return true;
    }
    if (lexer_.accept("RENAME")) {
      if (accept({"COLUMN", "INDEX", "KEY"})) return false;
      accept({"TO", "AS", "="});
      take_table();
      return false;
    }
    // Ranges must cover what they covered before, but rows whose value leaves a list are deleted.
    if (lexer_.accept("REORGANIZE")) return skip_rest_for("LESS");
    if (lexer_.accept("IMPORT")) brings_rows_ = true;
    if (accept({"COALESCE", "ANALYZE", "OPTIMIZE", "REBUILD"})) return lexer_.accept("PARTITION");
    // ALTER sets a default or a visibility. A table's character set is only the default for later columns.
    return accept({"ALTER", "ALGORITHM", "LOCK", "FORCE", "COMMENT", "AUTO_INCREMENT", "DEFAULT", "CHARACTER",
                   "CHARSET", "COLLATE", "ENABLE", "DISABLE", "ROW_FORMAT", "STATS_PERSISTENT", "STATS_AUTO_RECALC",
                   "STATS_SAMPLE_PAGES"});
  }

  void drop() {
    if (accept({"TABLE", "TABLES"})) {
      found(Kind::drop, "DROP TABLE");
      accept_if_exists();
      take_table();
      while (lexer_.accept(",")) take_table();
    } else if (accept({"DATABASE", "SCHEMA"})) {
      drop_database();
    } else if (lexer_.accept("INDEX")) {
      found(Kind::drop_index, "DROP INDEX");
      accept_if_exists();
      result_.names.push_back(lexer_.take().text);
      if (lexer_.accept("ON")) take_table();
    }
  }

  void drop_database() {
    found(Kind::drop_database, "DROP DATABASE");
    accept_if_exists();
    result_.names.push_back(lexer_.take().text);
  }

  void rename() {
    if (!accept({"TABLE", "TABLES"})) return;
    found(Kind::refill, "RENAME TABLE");
    accept_if_exists();
    take_table();
    while (skip_to({"TO", ","}) && accept({"TO", ","})) take_table();
  }

  void truncate() {
    found(Kind::truncate, "TRUNCATE");
    lexer_.accept("TABLE");
    take_table();
  }

  void insert() {
    found(Kind::write, "INSERT");
    skip_all({"LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO"});
    take_table();
  }

  void load() {
    if (!skip_to({"TABLE"}) || !lexer_.accept("TABLE")) return;
    found(Kind::write, "LOAD DATA");
    take_table();
  }

  // With joins and aliases the targets are hard to tell, so every name before `ends` counts.
  void write_to_any_before(Words ends, std::string_view verb) {
    found(Kind::write, verb);
    for (int depth = 0; !lexer_.at_end() && (depth > 0 || !next_is(ends));) {
      if (lexer_.peek().is_identifier()) {
        take_table();
        continue;
      }
      if (lexer_.peek().is("(")) ++depth;
      if (lexer_.take().is(")")) --depth;
    }
  }

  void savepoint(Kind kind) {
    found(kind, "SAVEPOINT");
    // With sql_quote_show_create off the name is bare, and may itself be SAVEPOINT.
    Token name = lexer_.take();
    if (name.is("SAVEPOINT") && !lexer_.at_end()) name = lexer_.take();
    result_.names.push_back(std::move(name.text));
  }

  Lexer lexer_;
  std::string_view database_;
  Statement result_;
  bool brings_rows_ = false;
};

}  // namespace

Statement Statement::parse(std::string_view sql, std::string_view database, Syntax syntax) {
  return Parser(sql, database, syntax).parse();
}

}  // namespace tailrace::mysql
