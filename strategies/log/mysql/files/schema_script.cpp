#include "strategies/log/mysql/files/schema_script.h"

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "core/log.h"
#include "core/text.h"

namespace tailrace::mysql {
namespace {

std::string script_in(const std::filesystem::path& path) {
  const std::ifstream stream(path, std::ios::binary);
  if (!stream) {
    throw Error(
        ErrorKind::unfit,
        fmt::format("cannot read {}: {}", path.string(), std::error_code(errno, std::generic_category()).message()),
        {"--schema takes a file of SQL, or a URL that starts with mysql://"});
  }
  std::ostringstream text;
  text << stream.rdbuf();
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return to_valid_utf8(text.view().substr(text.view().starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
}

// A dump of one database names it only in a comment at its top.
std::string dumped_database(std::string_view script) {
  constexpr std::string_view label = "    Database: ";
  for (const std::string_view line : split(script.substr(0, 1000), '\n')) {
    if (line.starts_with("-- Host: ") && contains(line, label))
      return std::string(trim(line.substr(line.find(label) + label.size())));
  }
  return {};
}

std::size_t next_delimiter_line(std::string_view script) {
  constexpr std::string_view start = "\ndelimiter";
  std::size_t at = script.find('\n');
  while (at != std::string_view::npos && !equal_ignoring_case(script.substr(at, start.size()), start))
    at = script.find('\n', at + 1);
  return std::min(at, script.size());
}

// Takes the next statement off `script`. What stands under another delimiter is routines and triggers.
std::string_view take_statement(std::string_view& script, Syntax syntax) {
  Lexer lexer(script, syntax);
  if (lexer.peek().is("DELIMITER")) {
    script.remove_prefix(lexer.offset());
    const std::size_t line_end = std::min(script.find('\n'), script.size());
    const bool is_usual = trim(script.substr(0, line_end)) == ";";
    script.remove_prefix(is_usual ? line_end : next_delimiter_line(script));
    return {};
  }
  while (!lexer.at_end() && !lexer.peek().is(";")) lexer.take();
  const std::string_view statement = script.substr(0, lexer.offset() - (lexer.at_end() ? 0 : 1));
  script.remove_prefix(lexer.offset());
  return statement;
}

}  // namespace

void load_schema_script(const std::filesystem::path& path, Dialect& dialect, SchemaHistory& history) {
  const std::string script = script_in(path);
  constexpr std::uint64_t ansi_quotes = 1U << static_cast<unsigned>(Mode::ansi_quotes);
  const ddl::Context context{.flavor = dialect.flavor(),
                             .syntax = {.sql_mode = contains(script, "CREATE TABLE \"") ? ansi_quotes : 0,
                                        .is_mariadb = dialect.is_mariadb()}};
  std::string database = dumped_database(script);
  std::size_t tables = 0;
  for (std::string_view rest = script; !rest.empty();) {
    const std::string_view sql = take_statement(rest, context.syntax);
    if (Lexer lexer(sql, context.syntax); lexer.accept("USE")) database = lexer.take().text;
    Statement statement = Statement::parse(sql, database, context.syntax);
    dialect.fold_names(statement);
    // In a script, IF NOT EXISTS is about what the script itself has made.
    if (statement.kind == Statement::Kind::create) statement.conditional &= history.has(statement.tables.front());
    if (statement.kind == Statement::Kind::create_database)
      statement.conditional &= history.knows_all_of(statement.names.front());
    history.apply(statement, context, [&](const SchemaHistory::Effect& effect) {
      if (effect.after) ++tables;
      if (!effect.not_understood.empty())
        log::warn("{}: the definition of {} is left out, for {}", path.string(), effect.name.text(),
                  effect.not_understood);
    });
  }
  if (tables > 0) return;
  throw Error(ErrorKind::unfit, path.string() + " defines no table",
              {"give CREATE TABLE statements in UTF-8, as from: mysqldump --no-data --databases DB"});
}

}  // namespace tailrace::mysql
