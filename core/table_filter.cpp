#include "core/table_filter.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "tailrace/error.h"

namespace tailrace {
namespace {

std::string escaped(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (c == '*' || c == '?' || c == '.' || c == '\\') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

std::size_t find_separator(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); i += text[i] == '\\' ? 2U : 1U) {
    if (text[i] == '.') return i;
  }
  return std::string_view::npos;
}

}  // namespace

TablePattern::TablePattern(std::string_view text, std::string_view home) {
  const std::size_t dot = find_separator(text);
  if (dot == std::string_view::npos && home.empty()) {
    throw Error(ErrorKind::unfit, fmt::format(R"(table "{}" has no database, and the source URL names none)", text),
                {fmt::format(R"(write "DATABASE.{}", or end the URL with /DATABASE)", text)});
  }
  container_ = dot == std::string_view::npos ? escaped(home) : text.substr(0, dot);
  table_ = dot == std::string_view::npos ? text : text.substr(dot + 1);
  if (container_.empty() || table_.empty() || find_separator(table_) != std::string_view::npos) {
    throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not a table pattern)", text),
                {R"(write TABLE or DATABASE.TABLE, with * and ? as wildcards and \. for a dot within a name)"});
  }
}

bool TablePattern::matches(const TableName& name) const {
  return glob_matches(table_, name.table) && matches_container(name.schema.empty() ? name.db : name.schema);
}

bool TablePattern::matches_container(std::string_view container) const { return glob_matches(container_, container); }

std::optional<TableName> TablePattern::literal() const {
  const std::optional<std::string> db = glob_literal(container_);
  const std::optional<std::string> table = glob_literal(table_);
  if (!db || !table) return std::nullopt;
  return TableName{.db = *db, .table = *table};
}

std::string TablePattern::exactly(const TableName& name) {
  return escaped(name.schema.empty() ? name.db : name.schema) + "." + escaped(name.table);
}

TableFilter::TableFilter(const std::vector<std::string>& patterns, std::string_view home) {
  for (const std::string& pattern : patterns) patterns_.emplace_back(pattern, home);
}

bool TableFilter::matches(const TableName& name) const {
  return !name.table.starts_with("_tailrace_") &&
         std::ranges::any_of(patterns_, [&](const TablePattern& pattern) { return pattern.matches(name); });
}

std::vector<std::string> TableFilter::texts() const {
  std::vector<std::string> texts;
  texts.reserve(patterns_.size());
  for (const TablePattern& pattern : patterns_) texts.push_back(pattern.text());
  return texts;
}

}  // namespace tailrace
