#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sql/mysql/catalog.h"
#include "strategies/log/mysql/log_reader.h"
#include "strategies/log/mysql/statement.h"

namespace tailrace::mysql {

class BinlogServer;

// Asks a catalog what was true where a reader stands.
//
// The catalog shows tables as they are now, and the reader may be far behind. Invariant: an answer is given only after
// the log between the reader and that moment has been searched, and holds no DDL that could change it.
class Lookout {
 public:
  // The log in front of the reader.
  class Road {
   public:
    using Found = std::function<void(const Statement&, LogOffset)>;

    virtual ~Road() = default;
    [[nodiscard]] virtual LogOffset here() const = 0;
    // Gives `found` the statements from here to the log's present end, but for those that it has given before.
    virtual void search(const Found& found) = 0;
    // The catalog will show all DDL that is behind the reader. False says nothing.
    [[nodiscard]] virtual bool has_taken_effect() { return false; }
  };

  // `catalog` must outlive it.
  Lookout(Catalog& catalog, std::unique_ptr<Road> road) : catalog_(catalog), road_(std::move(road)) {}
  Lookout(BinlogServer& server, const LogReader& reader);

  [[nodiscard]] Catalog& catalog() const { return catalog_; }

  struct View {
    std::vector<Definition> known;
    std::vector<TableName> missing;  // The others have DDL ahead.
  };

  // Throws ErrorKind::unfit if the account may not read one of the tables.
  [[nodiscard]] View look_at(std::span<const TableName> names);

  void search_ahead();
  // As far as the log has been searched, DDL in front of the reader may change the table, or a database's defaults.
  [[nodiscard]] bool sees_ddl(const TableName& name) const;
  [[nodiscard]] bool sees_index_change(const TableName& name) const;
  [[nodiscard]] bool sees_statement_on(const TableName& name) const;
  [[nodiscard]] bool sees_new_key(const TableName& child, const TableName& parent) const;
  [[nodiscard]] bool sees_new_defaults(const std::string& db) const;

 private:
  template <typename Key>
  [[nodiscard]] bool is_ahead(const std::map<Key, LogOffset>& last, const Key& key) const;

  Catalog& catalog_;
  std::unique_ptr<Road> road_;
  std::map<TableName, LogOffset> last_ddl_;  // Without a table's name, a database that is dropped.
  std::map<TableName, LogOffset> last_index_change_;
  std::map<TableName, LogOffset> last_alter_;
  std::map<std::pair<TableName, TableName>, LogOffset> last_new_key_;  // By child and parent.
  std::map<std::string, LogOffset> last_defaults_;
};

}  // namespace tailrace::mysql
