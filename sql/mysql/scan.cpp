// A TableScan on a Source's connection.

#include <fmt/core.h>

#include "core/text.h"
#include "sql/mysql/source.h"
#include "sql/mysql/table_scan.h"

namespace tailrace::mysql {
namespace {

// A literal that the server finds equal to the value in that column.
std::string literal_of(const Value& value, const Column& column) {
  switch (value.type()) {
    case Value::Type::int64: return std::to_string(value.as_int64());
    case Value::Type::uint64: return std::to_string(value.as_uint64());
    case Value::Type::float32: return fmt::format("{:.17e}", static_cast<double>(value.as_float32()));
    case Value::Type::float64: return fmt::format("{:.17e}", value.as_float64());
    case Value::Type::bytes:
    case Value::Type::vector: return fmt::format("x'{}'", to_hex(value.as_string()));
    case Value::Type::text: break;
    default: return "NULL";
  }
  std::string_view text = value.as_string();
  // As a string it would be compared as a double.
  if (column.kind == Kind::decimal && text.find_first_not_of("0123456789.-") == std::string_view::npos)
    return std::string(text);
  if (column.kind == Kind::timestamp && text.ends_with('Z')) text.remove_suffix(1);
  if (column.charset.empty() || column.charset == "binary") return quote_text(text);
  return fmt::format("CONVERT(_utf8mb4 x'{}' USING {}) COLLATE {}", to_hex(text), quote_name(column.charset),
                     quote_name(column.collation));
}

class Scan final : public sql::Scan {
 public:
  Scan(Source& source, const Table& columns)
      : session_(source.session()),
        shown_(std::make_shared<const Projection>(Projection{.table = columns})),
        scan_(shown_, source.charsets()) {
    session_.query(TableScan::session_settings());
  }

  void select(const Selection& selection) override {
    const std::string condition = selection.bounds ? within(*selection.bounds) : "";
    if (selection.limit == 0) {
      session_.stream(scan_.select_all() + (condition.empty() ? "" : " WHERE " + condition));
      return;
    }
    const bool by_primary = selection.index.empty() && shown_->table.key_index == "PRIMARY";
    session_.stream(
        scan_.select_chunk(selection.after, selection.limit, condition, by_primary ? "PRIMARY" : selection.index));
  }

  void select_like(std::span<const Value* const> rows) override {
    const Table& table = shown_->table;
    session_.stream(scan_.select_all() + " WHERE " + join_each(rows, " OR ", [&](const Value* row) {
                      return join_each(table.key, " AND ", [&](const KeyPart& part) {
                        const Column& column = table.columns[part.column];
                        return quote_name(column.name) + " = " + literal_of(row[part.column], column);
                      });
                    }));
  }

  const Value* next(Arena& arena) override {
    const std::span<const std::string_view> row = session_.next_row();
    if (row.empty()) return nullptr;
    scan_.copy_key_fields(row, last_key_);
    return scan_.decode(row, arena);
  }

  std::string resume_key() override { return scan_.resume_key(last_key_); }

 private:
  [[nodiscard]] std::string within(const Bounds& bounds) const {
    const Column& column = shown_->table.columns[shown_->table.key.front().column];
    const std::string name = quote_name(column.name);
    // "IS NOT NULL" beside a range would only tempt the optimizer.
    std::vector<std::string> conditions;
    if (!bounds.from.is_absent()) conditions.push_back(name + " >= " + literal_of(bounds.from, column));
    if (!bounds.before.is_absent()) conditions.push_back(name + " < " + literal_of(bounds.before, column));
    return conditions.empty() ? name + " IS NOT NULL" : join(conditions, " AND ");
  }

  Session& session_;
  ProjectionPtr shown_;
  TableScan scan_;
  std::vector<std::string> last_key_;
};

}  // namespace

std::unique_ptr<sql::Scan> Source::scan(const Table& columns) { return std::make_unique<Scan>(*this, columns); }

}  // namespace tailrace::mysql
