#include "strategies/log/mysql/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/text.h"
#include "core/thread.h"

namespace tailrace::mysql {
namespace {

bool can_exceed_catalog(const Column& column) {
  const std::string& charset = column.charset;
  return charset == "utf8mb4" || charset.starts_with("utf16") || charset == "utf32" || charset == "gb18030" ||
         charset == "binary";
}

std::optional<std::string> find_in_rows(Session& session, const TableName& table, const Column& column,
                                        std::size_t member) {
  const bool is_set = column.type.starts_with("set");
  const std::string name = quote_name(column.name);
  const std::string number = fmt::format("CAST({} AS UNSIGNED)", name);
  const Result found = session.query(
      fmt::format("SELECT {}, {} FROM {} WHERE {} LIMIT 1",
                  column.charset == "binary" ? name : "CONVERT(" + name + " USING utf8mb4)", number, quote_name(table),
                  is_set ? fmt::format("{} & {}", number, 1ULL << member) : fmt::format("{} = {}", name, member + 1)));
  if (found.rows.empty()) return std::nullopt;
  std::string text = to_valid_utf8(found.rows[0][0]);
  if (!is_set) return text;
  // Counted from the end, because an empty first member is printed without its comma.
  const auto later =
      static_cast<std::size_t>(std::popcount(parse_number<std::uint64_t>(found.rows[0][1]).value_or(0) >> member));
  const std::vector<std::string_view> labels = split(text, ',');
  return later == 0 || later > labels.size() ? std::nullopt : std::optional<std::string>(labels[labels.size() - later]);
}

}  // namespace

Labels::Finder Labels::as_listed() {
  return [](const TableName&, const Column& column, std::size_t member) -> std::optional<std::string> {
    const std::vector<std::string> labels = ColumnType::parse(column.type).labels;
    if (labels.empty()) return std::to_string(member + 1);
    return member < labels.size() ? std::optional(labels[member]) : std::nullopt;
  };
}

Labels::Finder Labels::ask(Session& session) {
  return [&session](const TableName& table, const Column& column, std::size_t member) -> std::optional<std::string> {
    try {
      // The log can show a row a moment before its commit lets a query see it.
      for (const int pause_ms : {0, 50, 500}) {
        sleep_for(Duration(pause_ms), {});
        if (auto label = find_in_rows(session, table, column, member)) return label;
      }
    } catch (const ServerError& error) {
      if (!error.is_about_a_changed_table()) throw;
    }
    return std::nullopt;
  };
}

Labels::Labels(TableName table, Column column, std::vector<std::string> listed, Finder finder)
    : table_(std::move(table)), column_(std::move(column)), listed_(std::move(listed)), finder_(std::move(finder)) {
  for (const std::string& text : listed_) {
    const bool in_doubt = can_exceed_catalog(column_) && contains(text, "?");
    members_.push_back({.label = in_doubt ? std::nullopt : std::optional(text)});
  }
}

const std::string* Labels::label(std::size_t member) {
  if (member >= members_.size()) members_.resize(member + 1);
  auto& [known, next_search] = members_[member];
  if (!known && Clock::now() >= next_search) {
    known = finder_(table_, column_, member);
    // The table may have been altered since the row that is being decoded.
    const bool comparable = member < listed_.size() && column_.charset != "binary";
    if (known && comparable && as_catalog_shows(*known) != as_catalog_shows(listed_[member])) known.reset();
    next_search = Clock::now() + std::chrono::seconds(5);
  }
  return known ? &*known : nullptr;
}

Value Labels::of_enum(std::uint64_t number, Arena& arena) {
  if (number == 0) return Value::plain_text("");  // What an invalid value is stored as.
  const std::string* const text = label(number - 1);
  return text != nullptr ? Value::text(arena.copy(*text)) : Value();
}

Value Labels::of_set(std::uint64_t bits, Arena& arena) {
  std::size_t size = 1;
  for (std::uint64_t rest = bits; rest != 0; rest &= rest - 1) {
    const std::string* const text = label(static_cast<std::size_t>(std::countr_zero(rest)));
    if (text == nullptr) return {};
    size += text->size() + 1;
  }
  char* const start = arena.reserve(size);
  char* out = start;
  for (std::uint64_t rest = bits; rest != 0; rest &= rest - 1) {
    if (out != start) *out++ = ',';
    out = std::ranges::copy(*label(static_cast<std::size_t>(std::countr_zero(rest))), out).out;
  }
  return Value::text(arena.keep(out));
}

}  // namespace tailrace::mysql
