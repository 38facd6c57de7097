#include "sinks/formats/canal_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "core/text.h"
#include "core/zone.h"
#include "sinks/rows.h"
#include "tailrace/error.h"

namespace tailrace::formats {
namespace {

// The words that a statement starts with, in lower case and without comments.
std::string first_words(std::string_view sql) {
  constexpr std::size_t enough = 2000;
  std::string words;
  while (!sql.empty() && words.size() < enough) {
    std::size_t skipped = std::isspace(static_cast<unsigned char>(sql.front())) != 0 ? 1 : 0;
    if (sql.starts_with("/*")) skipped = std::min(sql.find("*/"), sql.size() - 2) + 2;
    if (sql.starts_with("-- ") || sql.starts_with('#')) skipped = std::min(sql.find('\n'), sql.size());
    if (skipped == 0) words += sql.front();
    if (skipped > 0 && !words.empty() && words.back() != ' ') words += ' ';
    sql.remove_prefix(std::max<std::size_t>(skipped, 1));
  }
  return to_lower(words);
}

std::string_view statement_type(const Notice& notice) {
  static const std::regex adds_index(
      R"(^(create (\w+ )?index|alter table \S+ add (unique|fulltext|spatial|index|key))\b)");
  static const std::regex drops_index(R"(^(drop index|alter table \S+ drop (index|key|primary key))\b)");
  const std::string words = first_words(notice.text);
  if (std::regex_search(words, adds_index)) return "CINDEX";
  if (std::regex_search(words, drops_index)) return "DINDEX";
  if (words.starts_with("rename") || notice.renamed_from != nullptr) return "RENAME";
  if (words.starts_with("create")) return "CREATE";
  if (words.starts_with("alter")) return notice.table_gone ? "RENAME" : "ALTER";
  return words.starts_with("drop table") ? "ERASE" : "QUERY";
}

bool has_old_value(const Record& event, std::size_t column) {
  return event.before != nullptr && !event.before[column].is_absent();
}

}  // namespace

cctz::time_zone canal_zone(const std::string& name) {
  if (const std::optional<cctz::time_zone> zone = find_zone(name)) return *zone;
  throw Error(ErrorKind::unfit, fmt::format(R"(the `time_zone` "{}" is none that this machine knows)", name),
              {R"(give that of the Canal process, such as "Asia/Shanghai" or "+08:00")"});
}

CanalEncoder::CanalEncoder(Options given)
    : RowEncoder("canal", std::move(given)), zone_(canal_zone(options().time_zone)) {}

std::optional<CanalStatement> CanalEncoder::statement_of(const Record& record) {
  const Notice& notice = *record.notice;
  const TableName& table = record.table().name;
  if (record.op == Op::truncate) {
    return CanalStatement{
        fmt::format("TRUNCATE TABLE {}.{}", enclosed(container_of(table), '`', "`"), enclosed(table.table, '`', "`")),
        "TRUNCATE"};
  }
  if (record.op != Op::ddl || notice.text.empty()) {
    warn_unsent(record);
    return std::nullopt;
  }
  const std::string_view type = statement_type(notice);
  // Its statement is the RENAME of a copy that consumers know nothing of.
  if (!notice.table_gone && notice.renamed_from == nullptr && type == "RENAME")
    warn(table, "has been swapped for an altered copy, and consumers get only the RENAME");
  return CanalStatement{std::string(notice.text), type};
}

std::string CanalEncoder::text_of(const Record& event, std::size_t column, const Value& value,
                                  const CanalField& field) const {
  try {
    return field.text(value, zone_);
  } catch (const Unspellable& error) {
    throw error.in(event.table().columns[column]);
  }
}

void CanalEncoder::warn_of_stamps(const Record& event) {
  if (event.op == Op::update && options().strategy == "timestamp")
    warn(event.table().name, "is captured by its stamps, so new rows come as UPDATE too, and consumers must upsert");
}

bool CanalEncoder::may_differ(const Record& event, std::size_t column) {
  if (has_old_value(event, column)) return !same_value(event.before[column], event.after[column]);
  return !event.after[column].is_absent() && !is_in_key(event.table(), column);
}

const Value& CanalEncoder::old_value(const Record& event, std::size_t column) {
  return (has_old_value(event, column) ? event.before : event.after)[column];
}

}  // namespace tailrace::formats
