#include "strategies/log/mysql/dialect.h"

#include <fmt/core.h>

#include "core/text.h"
#include "strategies/log/mysql/character_sets.h"

namespace tailrace::mysql {

Dialect::Dialect(Session& session, Catalog& catalog)
    : session_(&session),
      catalog_(&catalog),
      flavor_{.is_mariadb = session.is_mariadb(), .version = session.version()},
      spelling_{.charsets = Charsets(Charsets::ask(session)), .find_label = Labels::ask(session)} {
  if (!is_mariadb()) spelling_.json.marks_whole_doubles = session.value("SELECT CAST('2.0' AS JSON)") == "2.0";
}

Dialect::Dialect(Session& session, Catalog& catalog, const FormatDescription& format) : Dialect(format, false) {
  session_ = &session;
  catalog_ = &catalog;
  spelling_.charsets = Charsets(Charsets::ask(session));
  spelling_.find_label = [ask = Labels::ask(session)](const TableName& table, const Column& column,
                                                      std::size_t member) {
    return (contains(column.type, "(") ? ask : Labels::as_listed())(table, column, member);
  };
}

Dialect::Dialect(const FormatDescription& format, std::optional<bool> folds_names)
    : flavor_{.is_mariadb = format.is_mariadb, .version = format.version},
      spelling_{.charsets = Charsets(system_mapper()), .find_label = Labels::as_listed()},
      folds_names_(folds_names) {
  spelling_.json.marks_whole_doubles = flavor_.is_mysql_from(80000);
}

// Most readers meet no DDL, and never need this.
const ddl::Flavor& Dialect::flavor() {
  if (session_ == nullptr || !flavor_.default_collations.empty()) return flavor_;
  flavor_.default_engine = to_lower(session_->value("SELECT @@global.default_storage_engine"));
  const Result sets =
      session_->query("SELECT character_set_name, default_collate_name FROM information_schema.character_sets");
  for (const auto& row : sets.rows) flavor_.default_collations[row[0]] = row[1];
  return flavor_;
}

TableName Dialect::fold(std::string_view database, std::string_view table) {
  if (catalog_ != nullptr) return {.db = catalog_->fold(database), .table = catalog_->fold(table)};
  TableName name{.db = to_valid_utf8(database), .table = to_valid_utf8(table)};
  TableName lower{.db = to_lower(name.db), .table = to_lower(name.table)};
  if (folds_names_) return *folds_names_ ? lower : name;
  // A script's table may have no database, so databases and tables are compared each by themselves.
  for (const auto& [key, spelling] : {std::pair<TableName, TableName>({.db = lower.db}, {.db = name.db}),
                                      std::pair<TableName, TableName>({.table = lower.table}, {.table = name.table})}) {
    const TableName& first = spellings_.try_emplace(key, spelling).first->second;
    if (first == spelling) continue;
    throw Error(ErrorKind::unfit,
                fmt::format(R"(the names "{}{}" and "{}{}" may be one or two)", first.db, first.table, spelling.db,
                            spelling.table),
                {"say how the server was set: --lower-case-table-names 0 or 1"});
  }
  return name;
}

// The server ignores case and accents.
bool Dialect::is_same_savepoint(std::string_view a, std::string_view b) {
  if (session_ == nullptr || (is_ascii(a) && is_ascii(b))) return equal_ignoring_case(a, b);
  return session_->value(fmt::format("SELECT {} COLLATE utf8mb4_general_ci = {}", quote_text(a), quote_text(b))) == "1";
}

const std::string& Dialect::collation(unsigned number) {
  if (const auto known = collations_.find(number); known != collations_.end()) return known->second;
  std::string name = flavor_.spelled(plain_collation(charset_of_collation(number)));
  if (session_ != nullptr) {
    const bool has_full_names = session_->is_mariadb() && session_->version() >= 101001;
    const Result found = session_->query(
        fmt::format("SELECT {} WHERE id = {}",
                    has_full_names ? "full_collation_name FROM information_schema.collation_character_set_applicability"
                                   : "collation_name FROM information_schema.collations",
                    number));
    if (!found.rows.empty()) name = found.rows[0][0];
  }
  return collations_[number] = std::move(name);
}

std::string Dialect::text_of(const QueryEvent& query) {
  const std::optional<unsigned> client = is_ascii(query.sql) ? std::nullopt : query.settings().client_collation;
  if (!client) return to_valid_utf8(query.sql);
  Arena arena;
  return to_valid_utf8(spelling_.charsets[std::string(charset_of(collation(*client)))].to_utf8(query.sql, arena));
}

Statement Dialect::statement_of(const QueryEvent& query) {
  const QueryEvent::Settings settings = query.settings();
  if (settings.is_uncommitted_alter) return {};
  Statement statement =
      Statement::parse(text_of(query), query.database, {.sql_mode = settings.sql_mode, .is_mariadb = is_mariadb()});
  fold_names(statement);
  return statement;
}

void Dialect::fold_names(Statement& statement) {
  // Some of a write's names are aliases and columns, whose case says nothing of the server.
  if (statement.kind == Statement::Kind::write && catalog_ == nullptr && !folds_names_) return;
  const auto fold_name = [&](TableName& name) { name = fold(name.db, name.table); };
  std::ranges::for_each(statement.tables, fold_name);
  fold_name(statement.changes.partner);
  for (ddl::ForeignKey& key : statement.cascades) fold_name(key.parent);
  if (statement.changes.new_name) fold_name(*statement.changes.new_name);
  if (statement.is_about_a_database()) statement.names.front() = fold(statement.names.front(), "").db;
}

ddl::Context Dialect::context_of(const Event& event, const QueryEvent& query) {
  const QueryEvent::Settings settings = query.settings();
  const auto name_of = [&](std::optional<unsigned> number) { return number ? collation(*number) : ""; };
  const std::string client = name_of(settings.client_collation);
  ddl::Context context{.flavor = flavor(),
                       .syntax = {.sql_mode = settings.sql_mode, .is_mariadb = is_mariadb()},
                       .explicit_timestamps = settings.explicit_timestamps.value_or(flavor_.is_mysql_from(80002)),
                       .sends_all_unicode = character_width(charset_of(client)) == 4,
                       .server_collation = name_of(settings.server_collation),
                       .utf8mb4_collation = name_of(settings.utf8mb4_collation),
                       .now_us = (std::int64_t{event.timestamp} * 1'000'000) + settings.microseconds};
  constexpr unsigned explicit_timestamps_flag = 1U << 24U;
  if (is_mariadb()) context.explicit_timestamps = (settings.flags & explicit_timestamps_flag) != 0;
  if (session_ == nullptr || settings.time_zone.empty()) return context;
  context.shift = [session = session_, zone = quote_text(settings.time_zone)](std::string_view time, bool to_utc) {
    const std::string utc = "'+00:00'";
    const std::string moved = session->value(fmt::format("SELECT DATE_FORMAT(CONVERT_TZ({}, {}, {}), '%Y-%m-%d %T')",
                                                         quote_text(time), to_utc ? zone : utc, to_utc ? utc : zone));
    return moved.empty() ? std::nullopt : std::optional(moved);
  };
  return context;
}

}  // namespace tailrace::mysql
