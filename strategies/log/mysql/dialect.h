#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sql/mysql/catalog.h"
#include "sql/mysql/session.h"
#include "strategies/log/mysql/ddl/context.h"
#include "strategies/log/mysql/event.h"
#include "strategies/log/mysql/row_plan.h"
#include "strategies/log/mysql/statement.h"

namespace tailrace::mysql {

// How the server that wrote a log spells names, statements and values. Used by one thread.
class Dialect {
 public:
  // Asks the server, so both must outlive it.
  Dialect(Session& session, Catalog& catalog);
  // The same for files, which another server may have written.
  Dialect(Session& session, Catalog& catalog, const FormatDescription& format);
  // Without a server, text is converted by the C library.
  // `folds_names` is the server's lower_case_table_names. Without it, two names that differ only in case are refused.
  Dialect(const FormatDescription& format, std::optional<bool> folds_names);

  [[nodiscard]] bool is_mariadb() const { return flavor_.is_mariadb; }
  [[nodiscard]] const ddl::Flavor& flavor();
  [[nodiscard]] Spelling& spelling() { return spelling_; }

  // The one spelling under which the server knows a table.
  [[nodiscard]] TableName fold(std::string_view database, std::string_view table);
  [[nodiscard]] bool is_same_savepoint(std::string_view a, std::string_view b);
  // Empty for a number that is not known.
  [[nodiscard]] const std::string& collation(unsigned number);

  // A logged statement in UTF-8, and what it does, with names spelled as the catalog spells them.
  [[nodiscard]] std::string text_of(const QueryEvent& query);
  [[nodiscard]] Statement statement_of(const QueryEvent& query);
  void fold_names(Statement& statement);
  // It must not outlive this object.
  [[nodiscard]] ddl::Context context_of(const Event& event, const QueryEvent& query);

 private:
  Session* session_ = nullptr;
  Catalog* catalog_ = nullptr;
  ddl::Flavor flavor_;
  Spelling spelling_;
  std::map<unsigned, std::string> collations_;
  std::optional<bool> folds_names_;
  std::map<TableName, TableName> spellings_;  // By their lower case, while that is not known.
};

}  // namespace tailrace::mysql
