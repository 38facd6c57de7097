#include "sinks/database/copied_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sinks/tables/catalog.h"
#include "sql/scanned_rows.h"

namespace tailrace::database {
namespace {

// The binding's columns as the target has them, then its origin if it has one.
Table columns_to_read(const Table& actual, const tables::Binding& binding) {
  Table read{.name = actual.name, .key = binding.source.key};
  std::vector<std::size_t> wanted = binding.columns;
  const bool is_merged = !binding.slice.origin.empty();
  if (is_merged) {
    read.key.insert(read.key.begin(), {.column = wanted.size()});
    wanted.push_back(0);
  }
  for (const std::size_t column : wanted) {
    const std::string& name = binding.slice.layout.columns[column].name;
    const std::size_t index = tables::index_of(actual, name);
    if (index == actual.columns.size())
      throw Error(ErrorKind::sink, fmt::format(R"(the target {} has no column "{}")", actual.name.text(), name));
    read.columns.push_back(actual.columns[index]);
  }
  std::vector<KeyPart> own;
  own.reserve(actual.key.size());
  for (const KeyPart& part : actual.key)
    own.push_back({tables::index_of(read, actual.columns[part.column].name), part.descending});
  // Pages need a unique index to go by.
  if (!binding.source.key.empty() &&
      std::ranges::is_permutation(own, read.key, {}, &KeyPart::column, &KeyPart::column) &&
      (!is_merged || own.front().column == read.key.front().column)) {
    read.key = std::move(own);
    read.key_index = actual.key_index;
  }
  return read;
}

class CopiedRows final : public RowSet {
 public:
  CopiedRows(std::unique_ptr<sql::Source> connection, Database target, const Table& columns,
             const tables::Binding& binding, Database source)
      : connection_(std::move(connection)),
        target_(target),
        rows_(*connection_, target, columns, binding.slice.origin) {
    for (std::size_t i = 0; i < binding.columns.size(); ++i)
      keepings_.push_back(keeping_of(binding.source.columns[i], columns.columns[i], source));
  }

  std::vector<const Value*> read_page(Arena& arena) override {
    try {
      return rows_.read_page(arena);
    } catch (const sql::Failure&) {
      throw;
    } catch (const Error& error) {
      // The scan refuses what no source may have, such as NULL in a key.
      if (error.kind() != ErrorKind::unfit) throw;
      throw Error(ErrorKind::sink, std::string("in the target, ") + error.what());
    }
  }
  std::vector<const Value*> read_like(std::span<const Value* const> keys, Arena& arena) override {
    return rows_.read_like(keys, arena);
  }

  [[nodiscard]] Keeping keeping(std::size_t column) const override { return keepings_[column]; }

  std::string parsed(std::string_view text) override {
    sql::Session& session = connection_->session();
    try {
      return session.value(target_ == Database::mysql
                               ? fmt::format("SELECT CAST(CONVERT(x'{}' USING utf8mb4) AS JSON)", to_hex(text))
                               : fmt::format("SELECT CAST({} AS jsonb)", session.literal(text)));
    } catch (const sql::Failure& failure) {
      if (failure.kind() == ErrorKind::transient) throw;
      return std::string(text);  // The target has refused it before.
    }
  }

 private:
  [[nodiscard]] Keeping keeping_of(const Column& given, const Column& held, Database source) const {
    if (target_ == Database::sqlite) return Keeping::as_given;
    if (held.type == (target_ == Database::mysql ? "json" : "jsonb") && held.collation.empty() &&
        given.kind != Kind::vector) {
      const bool is_alike = source == target_ && given.type == held.type && given.collation.empty();
      return is_alike ? Keeping::as_reparsed : Keeping::as_parsed;
    }
    const bool holds_numbers = held.kind == Kind::integer || held.kind == Kind::floating;
    return given.kind == Kind::any && !holds_numbers ? Keeping::as_text : Keeping::as_given;
  }

  const std::unique_ptr<sql::Source> connection_;
  const Database target_;
  sql::ScannedRows rows_;
  std::vector<Keeping> keepings_;
};

}  // namespace

std::unique_ptr<RowSet> read_copy(const sql::Address& target, const TableName& name, const tables::Binding& binding,
                                  Database source) {
  std::unique_ptr<sql::Source> connection = target.open_source({});
  const std::vector<sql::TableFacts> facts = connection->inspect({&name, 1});
  if (facts.empty()) return nullptr;
  return std::make_unique<CopiedRows>(std::move(connection), target.database(),
                                      columns_to_read(facts.front().shape, binding), binding, source);
}

}  // namespace tailrace::database
