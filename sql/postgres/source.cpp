// What the server and the account are, and what they allow.

#include "sql/postgres/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace tailrace::postgres {

std::string oid_of(const TableName& name) { return quote_text(quote_name(name)) + "::regclass"; }

Source::Source(const Endpoint& endpoint, std::stop_token cancel) : session_(endpoint, std::move(cancel)) {
  if (session_.version() < 120000)
    throw Error(ErrorKind::unfit, "the server is older than PostgreSQL 12", {"upgrade it"});
  // A key's operators must be found, or it would be compared as text and in another order than its index has.
  // Nothing else is on the path, so names of types are spelled alike for every account.
  // The planner overrates recursive queries of the catalog, and would take far longer to compile than to run them.
  session_.query("SET search_path = pg_catalog; SET jit = off");
  session_.query(
      "SELECT set_config('search_path', concat_ws(',', 'pg_catalog', string_agg(DISTINCT "
      "oprnamespace::regnamespace::text, ',')), false) "
      "FROM pg_amop JOIN pg_operator o ON o.oid = amopopr WHERE oprnamespace <> 'pg_catalog'::regnamespace");
  database_ = session_.value("SELECT current_database()");
}

std::string Source::description() {
  return fmt::format("PostgreSQL {}, {}", split(session_.value("SHOW server_version"), ' ').front(),
                     session_.is_encrypted() ? "over TLS" : "not encrypted");
}

std::vector<std::string> Source::identities() {
  // A standby has its primary's.
  const std::optional<Result> control = session_.try_query("SELECT system_identifier FROM pg_control_system()");
  return {control ? control->field("system_identifier") : session_.value("SELECT pg_postmaster_start_time()")};
}

std::map<std::int64_t, TableName> Source::all_tables(std::optional<std::uint32_t> only) {
  std::map<std::int64_t, TableName> tables;
  for (auto& row :
       session_
           .query("SELECT c.oid, nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
                  "WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' "
                  "AND nspname NOT IN ('pg_catalog', 'information_schema')" +
                  (only ? fmt::format(" AND c.oid = {}", *only) : ""))
           .rows) {
    tables[sql::number_of(row[0])] = name_of(std::move(row[1]), std::move(row[2]));
  }
  return tables;
}

std::vector<TableName> Source::tables(const TableFilter& filter) {
  std::vector<TableName> names;
  for (auto& [oid, name] : all_tables()) {
    if (filter.matches(name)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::uint64_t Source::estimate_rows(const TableName& name) {
  return static_cast<std::uint64_t>(sql::number_of(
      session_.value(fmt::format("SELECT sum(greatest(reltuples, 0))::bigint FROM pg_class WHERE relkind = 'r' AND "
                                 "(oid = {0} OR oid IN (SELECT relid FROM pg_partition_tree({0})))",
                                 oid_of(name)))));
}

bool Source::may_install(const TableName& name) {
  return session_.value(fmt::format(
             "SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE') AND NOT "
             "pg_is_in_recovery() FROM pg_class WHERE oid = {}",
             oid_of(name))) == "t";
}

std::vector<Finding> Source::check(Use use, std::span<const sql::TableFacts> tables) {
  std::vector<Finding> findings;
  for (const sql::TableFacts& table : tables) {
    const TableName& name = table.shape.name;
    try {
      session_.query(fmt::format("SELECT * FROM {} LIMIT 0", quote_name(name)));
    } catch (const sql::Failure& failure) {
      if (!failure.is_denial()) throw;
      const bool by_policy = contains(failure.what(), "row-level");
      findings.push_back(
          {.problem = fmt::format("the account may not read all of {}", name.text()),
           .remedies = {by_policy ? fmt::format("ALTER ROLE {} BYPASSRLS;", account())
                                  : fmt::format("GRANT USAGE ON SCHEMA {0} TO {2}; GRANT SELECT ON {1} TO {2};",
                                                quote_name(name.schema), quote_name(name), account())}});
    }
  }
  if (use == Use::triggers && session_.value("SELECT pg_is_in_recovery()") == "t") {
    findings.push_back({.problem = "the server is a standby, where the shadow table cannot be emptied",
                        .remedies = {"capture from the primary, or use the timestamp strategy"}});
  }
  return findings;
}

}  // namespace tailrace::postgres
