#include "sql/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace tailrace::sql {

bool is_done_already(const Error& error) {
  const auto is_it = [&](const char* code) { return contains(error.what(), fmt::format("(error {})", code)); };
  return std::ranges::any_of(std::array{"1359", "1360", "23505", "42704", "42710"}, is_it);
}

std::string Result::field(std::string_view column) const {
  for (std::size_t i = 0; i < columns.size() && !rows.empty(); ++i) {
    if (equal_ignoring_case(columns[i], column)) return rows.front()[i];
  }
  return {};
}

std::string Session::value(std::string_view sql) {
  const Result result = query(sql);
  return result.rows.empty() ? std::string() : result.rows.front().front();
}

std::optional<Result> Session::try_query(std::string_view sql) {
  try {
    return query(sql);
  } catch (const Failure& failure) {
    if (failure.kind() == ErrorKind::transient) throw;
    return std::nullopt;
  }
}

std::int64_t number_of(std::string_view field) {
  const std::optional<std::int64_t> number = field.empty() ? 0 : parse_number<std::int64_t>(field);
  if (!number)
    throw Error(ErrorKind::unfit, "the database answered with something other than the number that was asked for");
  return *number;
}

std::string quote_name(std::string_view name) { return enclosed(name, '"', "\""); }

}  // namespace tailrace::sql
