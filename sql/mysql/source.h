#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "sql/mysql/catalog.h"
#include "sql/mysql/charset.h"
#include "sql/mysql/session.h"
#include "sql/source.h"

namespace tailrace::mysql {

// MySQL 5.7 to 9.x, or MariaDB. Each of its parts has a file.
class Source final : public sql::Source {
 public:
  Source(Endpoint endpoint, std::stop_token cancel);

  [[nodiscard]] Session& session() override { return session_; }
  [[nodiscard]] std::string description() override;
  [[nodiscard]] std::vector<std::string> identities() override;
  [[nodiscard]] std::vector<TableName> tables(const TableFilter& filter) override { return catalog_.tables(filter); }
  [[nodiscard]] std::vector<sql::TableFacts> inspect(std::span<const TableName> names) override;
  [[nodiscard]] std::vector<Table> retypable_shapes(std::span<const TableName> names) override {
    return catalog_.columns_of(names);
  }
  [[nodiscard]] std::uint64_t estimate_rows(const TableName& name) override { return catalog_.estimate_rows(name); }
  [[nodiscard]] std::vector<Finding> check(Use use, std::span<const sql::TableFacts> tables) override;
  [[nodiscard]] std::vector<Finding> check_sight(const TableFilter& filter, std::span<const TableName> names) override;
  [[nodiscard]] bool may_install(const TableName& name) override;
  void begin_snapshot() override { session_.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); }
  [[nodiscard]] std::unique_ptr<sql::Scan> scan(const Table& columns) override;
  [[nodiscard]] std::unique_ptr<sql::HorizonWatch> horizon() override;
  [[nodiscard]] std::unique_ptr<sql::Locks> locks(const std::string& pipeline, bool to_hold) override;
  [[nodiscard]] std::unique_ptr<sql::Shadow> shadow(const std::string& prefix) override;
  [[nodiscard]] std::vector<sql::Shadow::Head> installations() override;

  [[nodiscard]] Catalog& catalog() { return catalog_; }
  [[nodiscard]] Charsets& charsets() { return charsets_; }
  [[nodiscard]] const std::string& home() const { return endpoint_.database; }
  // As GRANT names it.
  [[nodiscard]] std::string account();
  // As far as SHOW GRANTS tells.
  [[nodiscard]] bool has_privilege(std::string_view privilege, std::string_view db);
  // Empty where the account cannot tell.
  [[nodiscard]] std::optional<bool> is_replica();

 private:
  [[nodiscard]] std::optional<Result> replica_status();
  [[nodiscard]] std::string innodb_tables() const;
  void add_storage(std::vector<sql::TableFacts>& tables);
  void check_triggers(std::span<const sql::TableFacts> tables, std::vector<Finding>& findings);

  const Endpoint endpoint_;
  const std::stop_token cancel_;
  Session session_;
  Catalog catalog_;
  std::unique_ptr<Session> aside_;  // Asked for character sets while `session_` streams rows.
  Charsets charsets_;
};

}  // namespace tailrace::mysql
