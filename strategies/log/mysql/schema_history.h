#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/notes.h"
#include "core/table_filter.h"
#include "strategies/log/mysql/ddl/alter.h"
#include "strategies/log/mysql/statement.h"

namespace tailrace::mysql {

// The definitions of tables, and the defaults of databases, at one point of a log. It also has tables that are not
// captured, since one of those may take a captured name or be the model for one.
//
// Invariant: a definition that is there is the table's at that point. One that a statement may have changed in a way
// that is not understood becomes unknown. Nothing of an earlier point is kept, since each sink's position has its own
// copy.
class SchemaHistory {
 public:
  // One thing that a statement has done to one table.
  struct Effect {
    enum class Kind : std::uint8_t { created, altered, renamed, dropped };

    Kind kind = Kind::altered;
    TableName name;
    TableName from;                    // If it was renamed.
    std::optional<Definition> before;  // Where they are known.
    std::optional<ddl::Outcome> after;
    bool may_be_view = false;  // It was renamed, and is none of the tables that its database is known to have.
    std::string not_understood;
    std::string moves_rows;  // Why it may have rows that no row event has told of, or lack some.
  };

  // In the place of a database's default that is not known, with assume_defaults().
  static constexpr std::string_view assumed_collation = "utf8mb4_assumed";

  // `filter` must outlive it.
  SchemaHistory(Notes notes, const TableFilter& filter) : notes_(std::move(notes)), filter_(filter) {}

  [[nodiscard]] const Notes& notes() const { return notes_; }

  // The table exists, or may. Its definition is not always known.
  [[nodiscard]] bool has(const TableName& name) const;
  [[nodiscard]] std::optional<Definition> find(const TableName& name) const;
  void put(const Definition& table);
  void put_unknown(const TableName& name);
  void erase(const TableName& name);

  // The table has had a change that the tools for online schema changes do not repeat in their copy of it.
  void distrust_copies_of(const TableName& name);

  // Foreign keys by their child table, kept for a CascadeMap.
  using Cascades = std::map<TableName, std::vector<ddl::ForeignKey>>;
  [[nodiscard]] Cascades cascades() const;
  void put_cascades(const Cascades& cascades);

  // Empty if it is not known.
  [[nodiscard]] std::string database_collation(const std::string& db) const;
  void put_database(const std::string& db, std::string collation);
  // For files: a table whose database's default is not known is defined all the same.
  void assume_defaults() { assumes_defaults_ = true; }
  // It has every table of the database that the account can see.
  [[nodiscard]] bool knows_all_of(const std::string& db) const;
  void know_all_of(const std::string& db);
  // Some pattern of the filter can match in it.
  [[nodiscard]] bool watches(const std::string& db) const;

  // Calls `tell` with each effect, in order, as soon as the history has it.
  using Tell = std::function<void(const Effect&)>;
  void apply(const Statement& statement, const ddl::Context& context, const Tell& tell);

 private:
  [[nodiscard]] Effect create(const Statement& statement, const ddl::Context& context);
  void alter(const Statement& statement, const ddl::Context& context, const Tell& tell);
  [[nodiscard]] Effect rename(const TableName& from, const TableName& to);
  [[nodiscard]] Effect drop(const TableName& name);
  void change_database(const Statement& statement, const ddl::Context& context, const Tell& tell);
  [[nodiscard]] std::vector<TableName> tables_in(const std::string& db, std::string_view start = {}) const;
  [[nodiscard]] Effect kept(Effect effect);
  [[nodiscard]] Notes::Entry note_of(const TableName& name) const;
  [[nodiscard]] bool has_room_for(const std::string& db) const;

  Notes notes_;
  const TableFilter& filter_;
  bool assumes_defaults_ = false;
};

}  // namespace tailrace::mysql
