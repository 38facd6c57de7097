#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/table.h"
#include "core/table_filter.h"
#include "sql/horizon.h"
#include "sql/locks.h"
#include "sql/scan.h"
#include "sql/session.h"
#include "sql/shadow.h"
#include "sql/table_facts.h"
#include "tailrace/report.h"

namespace tailrace::sql {

// A connection to a database whose tables are captured, with all that differs from one kind of database to another.
// Used by one thread. What it makes uses its connection, and must not outlive it.
class Source {
 public:
  enum class Use : std::uint8_t { triggers, stamps };

  virtual ~Source() = default;

  [[nodiscard]] virtual Session& session() = 0;

  // Such as "PostgreSQL 15.8, over TLS".
  [[nodiscard]] virtual std::string description() = 0;
  // The same for every connection to the server, however it is addressed. A replica adds its upstream's, if it shows.
  [[nodiscard]] virtual std::vector<std::string> identities() = 0;

  // The tables that match, in order.
  [[nodiscard]] virtual std::vector<TableName> tables(const TableFilter& filter) = 0;
  // Those of `names` that are tables. Call it outside a snapshot.
  [[nodiscard]] virtual std::vector<TableFacts> inspect(std::span<const TableName> names) = 0;
  // Their shapes alone, at a cost that does not grow with the other tables. None where no ALTER can change a type.
  [[nodiscard]] virtual std::vector<Table> retypable_shapes(std::span<const TableName> /*names*/) { return {}; }
  [[nodiscard]] virtual std::uint64_t estimate_rows(const TableName& name) = 0;
  // What is wrong with the server or the account for that use of these tables.
  [[nodiscard]] virtual std::vector<Finding> check(Use use, std::span<const TableFacts> tables) = 0;
  // Where a wildcard, which has matched `names`, may also match tables that are hidden from the account.
  [[nodiscard]] virtual std::vector<Finding> check_sight(const TableFilter& /*filter*/,
                                                         std::span<const TableName> /*names*/) {
    return {};
  }
  // The account could install triggers on the table.
  [[nodiscard]] virtual bool may_install(const TableName& name) = 0;

  // Until its end, all reads see the same commits.
  virtual void begin_snapshot() = 0;
  void end_snapshot() { session().query("COMMIT"); }

  // Reads the columns of `columns`, which may be any of its table's, in the order of its key.
  [[nodiscard]] virtual std::unique_ptr<Scan> scan(const Table& columns) = 0;

  [[nodiscard]] virtual std::unique_ptr<HorizonWatch> horizon() = 0;
  // Without `to_hold` they are only looked at, and nothing is made for them.
  [[nodiscard]] virtual std::unique_ptr<Locks> locks(const std::string& pipeline, bool to_hold) = 0;
  // `prefix` is from shadow_prefix().
  [[nodiscard]] virtual std::unique_ptr<Shadow> shadow(const std::string& prefix) = 0;
  // The head tables of all pipelines, as far as the account may read them.
  [[nodiscard]] virtual std::vector<Shadow::Head> installations() = 0;
};

}  // namespace tailrace::sql
