#include "strategies/log/mysql/dialect.h"

#include <fmt/core.h>

#include "core/text.h"

namespace tailrace::mysql {

Dialect::Dialect(Session& session, Catalog& catalog)
    : session_(session),
      catalog_(catalog),
      spelling_{.charsets = Charsets(Charsets::ask(session)), .find_label = Labels::ask(session)} {
  if (!is_mariadb()) spelling_.json.marks_whole_doubles = session_.value("SELECT CAST('2.0' AS JSON)") == "2.0";
}

TableName Dialect::fold(std::string_view database, std::string_view table) {
  return {.db = catalog_.fold(database), .table = catalog_.fold(table)};
}

// The server ignores case and accents.
bool Dialect::is_same_savepoint(std::string_view a, std::string_view b) {
  if (is_ascii(a) && is_ascii(b)) return equal_ignoring_case(a, b);
  return session_.value(fmt::format("SELECT {} COLLATE utf8mb4_general_ci = {}", quote_text(a), quote_text(b))) == "1";
}

std::string Dialect::text_of(const QueryEvent& query) {
  const std::optional<unsigned> collation = query.settings().client_collation;
  if (is_ascii(query.sql) || !collation) return to_valid_utf8(query.sql);
  if (!charset_of_collation_.contains(*collation)) {
    charset_of_collation_[*collation] = session_.value(
        fmt::format("SELECT character_set_name FROM information_schema.collations WHERE id = {}", *collation));
  }
  Arena arena;
  return to_valid_utf8(spelling_.charsets[charset_of_collation_[*collation]].to_utf8(query.sql, arena));
}

Statement Dialect::statement_of(const QueryEvent& query) {
  Statement statement = Statement::parse(text_of(query), query.database,
                                         {.sql_mode = query.settings().sql_mode, .is_mariadb = session_.is_mariadb()});
  for (TableName& name : statement.tables) name = fold(name.db, name.table);
  if (statement.kind == Statement::Kind::drop_database)
    statement.names.front() = catalog_.fold(statement.names.front());
  return statement;
}

}  // namespace tailrace::mysql
