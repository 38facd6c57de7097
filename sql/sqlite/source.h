#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "sql/source.h"
#include "sql/sqlite/session.h"

namespace tailrace::sqlite {

// SQLite's own name for the database in a file. Unlike the file's name, it stays when the file moves.
inline constexpr std::string_view database_name = "main";

// An SQLite file. Each of its parts has a file here.
class Source final : public sql::Source {
 public:
  Source(std::filesystem::path file, std::stop_token cancel) : session_(std::move(file), std::move(cancel)) {}

  [[nodiscard]] Session& session() override { return session_; }
  [[nodiscard]] std::string description() override;
  [[nodiscard]] std::vector<std::string> identities() override;
  [[nodiscard]] std::vector<TableName> tables(const TableFilter& filter) override;
  [[nodiscard]] std::vector<sql::TableFacts> inspect(std::span<const TableName> names) override;
  [[nodiscard]] std::uint64_t estimate_rows(const TableName& name) override;
  [[nodiscard]] std::vector<Finding> check(Use use, std::span<const sql::TableFacts> tables) override;
  [[nodiscard]] bool may_install(const TableName& /*name*/) override { return !session_.is_read_only(); }
  void begin_snapshot() override;
  [[nodiscard]] std::unique_ptr<sql::Scan> scan(const Table& columns) override;
  [[nodiscard]] std::unique_ptr<sql::HorizonWatch> horizon() override;
  [[nodiscard]] std::unique_ptr<sql::Locks> locks(const std::string& pipeline, bool to_hold) override;
  [[nodiscard]] std::unique_ptr<sql::Shadow> shadow(const std::string& prefix) override;
  [[nodiscard]] std::vector<sql::Shadow::Head> installations() override;

  [[nodiscard]] static TableName name_of(std::string table) {
    return {.db = std::string(database_name), .table = std::move(table)};
  }
  // With links resolved.
  [[nodiscard]] std::filesystem::path real_path() const;

 private:
  Session session_;
};

// The lines of a table's recipe start with one of these.
namespace recipe {
inline constexpr std::string_view rowid = "rowid ";        // And a name under which it can be read.
inline constexpr std::string_view conflict = "conflict ";  // And the condition for a row that stands in NEW's way.
inline constexpr std::string_view trigger = "trigger ";    // And the name of one that ours must be younger than.
}  // namespace recipe

}  // namespace tailrace::sqlite
