// Tables as the pragmas describe them.

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sql/sqlite/source.h"

namespace tailrace::sqlite {
namespace {

// Of 2,000, the shadow table needs a few for itself.
constexpr std::size_t most_columns = 1990;

// What only the text of a CREATE INDEX tells.
struct IndexText {
  std::vector<std::string> terms;
  std::string where;
};

// Takes a comment, a quoted word or one character off the front. A comment comes back as a space.
std::string_view take_token(std::string_view& sql) {
  std::size_t size = 1;
  const bool is_comment = sql.starts_with("--") || sql.starts_with("/*");
  if (is_comment || contains("'\"`[", sql.substr(0, 1))) {
    std::string_view end = sql.starts_with('[') ? "]" : sql.substr(0, 1);
    if (is_comment) end = sql.starts_with("--") ? "\n" : "*/";
    size = std::min(std::min(sql.find(end, is_comment ? 2 : 1), sql.size()) + end.size(), sql.size());
  }
  const std::string_view token = sql.substr(0, size);
  sql.remove_prefix(size);
  return is_comment ? " " : token;
}

IndexText parse_index(std::string_view sql) {
  IndexText index;
  while (!sql.empty() && take_token(sql) != "(") index.terms.clear();
  index.terms.emplace_back();
  for (int depth = 1; !sql.empty();) {
    const std::string_view token = take_token(sql);
    depth += (token == "(" ? 1 : 0) - (token == ")" ? 1 : 0);
    if (depth == 0) break;
    if (depth == 1 && token == ",") {
      index.terms.emplace_back();
    } else {
      index.terms.back() += token;
    }
  }
  for (std::string& term : index.terms) {
    term = trim(term);
    const std::size_t last_word = term.find_last_of(" \t\r\n)") + 1;
    if (const std::string word = to_lower(term.substr(last_word)); word == "asc" || word == "desc")
      term.resize(last_word);
  }
  while (!sql.empty()) index.where += take_token(sql);
  index.where = trim(index.where).substr(std::min(trim(index.where).size(), std::string_view("WHERE").size()));
  return index;
}

// As a default, a bare or quoted name is text. In a trigger it would be a column.
std::string default_value(const std::string& text) {
  std::string_view rest = text;
  if (contains("\"`[", rest.substr(0, 1))) return quote_text(rest.substr(1, rest.size() - 2));
  const std::string word = to_lower(text);
  const bool is_keyword = word == "true" || word == "false" || word == "null" || word.starts_with("current_");
  if (!is_keyword && word.find_first_of("('") == std::string::npos && !contains("0123456789+-.", rest.substr(0, 1)))
    return quote_text(text);
  std::string expression;
  while (!rest.empty()) expression += take_token(rest);
  return "(" + expression + ")";
}

class Inspector {
 public:
  Inspector(Session& session, const TableName& name) : session_(session), literal_(quote_text(name.table)) {
    table_.shape.name = name;
  }

  std::optional<sql::TableFacts> run() && {
    add_columns();
    if (table_.columns.empty()) return std::nullopt;
    const bool has_rowid = session_.value("SELECT wr FROM pragma_table_list(" + literal_ + ")") == "0";
    const Result indexes = session_.query("SELECT name, \"unique\", origin, partial FROM pragma_index_list(" +
                                          literal_ + ") ORDER BY origin <> 'pk', seq DESC");
    if (has_rowid) add_rowid(indexes.field("origin") != "pk");
    for (const auto& row : indexes.rows) add_index(row[0], row[1] == "1", row[2] == "pk", row[3] == "1");
    add_triggers();
    // A table that is rebuilt starts on another page. So may one that VACUUM has moved.
    table_.storage
        .parts[session_.value("SELECT rootpage FROM sqlite_schema WHERE type = 'table' AND name = " + literal_)] =
        false;
    if (table_.columns.size() > most_columns) table_.trigger_obstacle = "it has too many columns for the shadow table";
    return std::move(table_);
  }

 private:
  void add_columns() {
    for (const auto& row : session_
                               .query("SELECT name, type, \"notnull\", dflt_value IS NULL AND hidden = 0, pk, "
                                      "dflt_value FROM pragma_table_xinfo(" +
                                      literal_ + ")")
                               .rows) {
      if (row[4] != "0") primary_ = table_.columns.size();
      table_.shape.columns.push_back({.name = row[0], .type = row[1], .kind = Kind::any, .nullable = row[2] == "0"});
      table_.columns.push_back({.starts_null = row[3] == "1"});
      // Under REPLACE, a NOT NULL column that is given NULL takes its default, but only after the BEFORE trigger.
      const std::string value = "NEW." + quote_name(row[0]);
      new_values_[row[0]] =
          row[2] == "0" || row[5].empty() ? value : fmt::format("coalesce({}, {})", value, default_value(row[5]));
    }
  }

  // A primary key that has no index of its own is the rowid.
  void add_rowid(bool lacks_primary_index) {
    std::vector<Column>& columns = table_.shape.columns;
    if (primary_ && lacks_primary_index) {
      columns[*primary_].kind = Kind::integer;
      columns[*primary_].nullable = false;
      table_.shape.key = {{.column = *primary_}};
      table_.shape.key_index = "key";
      rowid_alias_ = columns[*primary_].name;
    }
    std::string name = rowid_alias_;
    for (const char* word : {"rowid", "_rowid_", "oid"}) {
      if (name.empty() &&
          std::ranges::none_of(columns, [&](const Column& column) { return equal_ignoring_case(column.name, word); }))
        name = word;
    }
    if (name.empty()) table_.trigger_obstacle = "its columns hide its rowid";
    table_.recipe.push_back(std::string(recipe::rowid) + quote_name(name));
    table_.recipe.push_back(fmt::format("{0}{1} = NEW.{1}", recipe::conflict, quote_name(name)));
  }

  void add_index(const std::string& name, bool is_unique, bool is_primary, bool is_partial) {
    const Result parts =
        session_.query("SELECT cid, name, coll, key, \"desc\" FROM pragma_index_xinfo(" + quote_text(name) + ")");
    sql::Index index{.name = name};
    std::vector<KeyPart> key;
    bool identifies_rows = is_unique && !is_partial;
    for (const auto& part : parts.rows) {
      const std::int64_t column = sql::number_of(part[0]);
      index.columns.push_back(part[4] == "1" && !index.columns.empty() ? "" : part[1]);
      if (column == -1) index.columns.back() = rowid_alias_;
      if (part[3] == "0") continue;
      // For old times' sake SQLite lets a primary key be NULL. Hardly anyone's is, and check() looks.
      identifies_rows &=
          column >= 0 && (is_primary || !table_.shape.columns[static_cast<std::size_t>(column)].nullable);
      key.push_back({.column = static_cast<std::size_t>(column)});
    }
    if (identifies_rows && table_.shape.key.empty()) {
      for (std::size_t i = 0; i < key.size(); ++i) table_.shape.columns[key[i].column].collation = parts.rows[i][2];
      table_.shape.key = key;
      table_.shape.key_index = "key";
    }
    if (!is_partial) table_.indexes.push_back(std::move(index));
    if (is_unique) add_conflict(name, parts);
  }

  void add_conflict(const std::string& name, const Result& parts) {
    const IndexText text = parse_index(
        session_.value("SELECT sql FROM sqlite_schema WHERE type = 'index' AND name = " + quote_text(name)));
    const auto new_column = [&](const Column& column) {
      return new_values_[column.name] + " AS " + quote_name(column.name);
    };
    std::vector<std::string> conditions;
    for (std::size_t i = 0; i < parts.rows.size() && parts.rows[i][3] == "1"; ++i) {
      const auto& part = parts.rows[i];
      conditions.push_back(
          part[0] == "-2"
              ? fmt::format("({0}) = (SELECT {0} FROM (SELECT {1}) WHERE {2})", text.terms.at(i),
                            join_each(table_.shape.columns, ", ", new_column), text.where.empty() ? "1" : text.where)
              : fmt::format("{} = {} COLLATE {}", quote_name(part[1]), new_values_[part[1]], quote_name(part[2])));
    }
    // First, since the expressions may fail for other rows.
    if (!text.where.empty()) conditions.insert(conditions.begin(), "(" + text.where + ")");
    table_.recipe.push_back(std::string(recipe::conflict) + join(conditions, " AND "));
    // Its text would change with the name of a column.
    table_.unique_rules.push_back(name);
  }

  void add_triggers() {
    for (const auto& row :
         session_
             .query("SELECT name, lower(sql) FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = " + literal_ +
                    " COLLATE NOCASE ORDER BY name")
             .rows) {
      if (row[0].starts_with("_tailrace_")) continue;
      table_.has_own_triggers = true;
      table_.recipe.push_back(std::string(recipe::trigger) + row[0]);
      const std::string_view body = row[1];
      const std::size_t begin = std::min(body.find("begin"), body.size());
      for (std::size_t i = 0; i < table_.columns.size() && contains(body.substr(0, begin), "update "); ++i) {
        table_.columns[i].stamped |= sql::sets_to_clock(body.substr(begin), table_.shape.columns[i].name);
      }
    }
  }

  Session& session_;
  const std::string literal_;
  sql::TableFacts table_;
  std::optional<std::size_t> primary_;
  std::string rowid_alias_;
  std::map<std::string, std::string> new_values_;  // By column: what a BEFORE trigger can expect it to get.
};

}  // namespace

std::vector<sql::TableFacts> Source::inspect(std::span<const TableName> names) {
  std::vector<sql::TableFacts> tables;
  begin_snapshot();
  for (const TableName& name : names) {
    if (std::optional<sql::TableFacts> table = Inspector(session_, name).run()) tables.push_back(std::move(*table));
  }
  end_snapshot();
  return tables;
}

}  // namespace tailrace::sqlite
