#include "strategies/log/postgres/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace tailrace::postgres {
namespace {

using Row = std::vector<std::string>;

// Columns that only some versions have are read through JSON.
constexpr std::string_view publication_query = R"(
SELECT txid_current_snapshot(), p.oid, p.xmin, pg_has_role(pubowner, 'USAGE'),
       pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's'
FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = {})";

constexpr std::string_view members_query = R"(
SELECT prrelid, r.oid, {}, nspname, relname
FROM pg_publication_rel r JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE prpubid = {})";

constexpr std::string_view attributes_query = R"(
SELECT attrelid, atttypid, atttypmod, attgenerated,
       CASE WHEN attgenerated <> '' THEN (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum) END
FROM pg_attribute WHERE attrelid = ANY({}) AND attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum)";

// Each table with its partitions. pg_partition_tree() would lock them, and see past the transaction's snapshot.
constexpr std::string_view with_tree = R"(
WITH RECURSIVE tree(root, rel, link) AS (
  SELECT oid, oid, '' FROM pg_class WHERE oid = ANY({})
  UNION ALL
  SELECT root, inhrelid, link || ' ' || i.xmin FROM tree JOIN pg_inherits i ON inhparent = rel
  WHERE (SELECT relispartition FROM pg_class WHERE oid = inhrelid)))";

// ATTACH updates the row of every column, so one that is as old as a system column's shows that there was none.
// Whatever gives a table a new file gives its indexes new ones too, and they are altered far less often.
constexpr std::string_view heaps_query = R"(
SELECT root, rel, relkind, relnatts, pg_has_role(relowner, 'USAGE'), relfilenode, link,
       concat_ws(' ', c.xmin, (SELECT string_agg(x.xmin::text, ' ') FROM pg_index JOIN pg_class x ON x.oid = indexrelid WHERE indrelid = rel)),
       relispartition AND EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute s ON s.attrelid = rel AND s.attnum = -1
                                  WHERE a.attrelid = rel AND a.attnum > 0 AND NOT a.attisdropped AND a.xmin = s.xmin AND a.cmin = s.cmin),
       (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname, relpersistence, relreplident,
       (SELECT string_agg(encode(convert_to(attname, 'UTF8'), 'hex'), ' ')
        FROM pg_index JOIN pg_attribute ON attrelid = rel AND attnum = ANY((indkey::int2[])[0:indnkeyatts - 1])
        WHERE indrelid = rel AND indisvalid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END),
       has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(rel, 'SELECT') AND NOT relrowsecurity,
       (SELECT xmin FROM pg_attribute WHERE attrelid = rel AND attnum = -1)
FROM tree JOIN pg_class c ON c.oid = rel)";

constexpr std::string_view defaults_query = R"(
SELECT root, attname, array_to_string(attmissingval, '') FROM tree JOIN pg_attribute ON attrelid = rel WHERE atthasmissing)";

// A constraint outlasts a REINDEX CONCURRENTLY, and its index does not.
constexpr std::string_view keys_query = R"(
SELECT indrelid, array_to_string((indkey::int2[])[0:indnkeyatts - 1], ' '), coalesce(k.oid, indexrelid), coalesce(k.xmin, i.xmin)
FROM pg_index i LEFT JOIN pg_constraint k ON conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u')
WHERE indrelid = ANY({}) AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL ORDER BY 3)";

constexpr int logs_generated_columns = 180000;

Oid id_in(std::string_view field) { return static_cast<Oid>(sql::number_of(field)); }

// The rows of `heaps_query`, as far as they decide whether a table can be published.
struct Identity {
  TableName heap;
  bool is_logged = false;
  bool is_full = false;
  std::vector<std::string_view> columns;  // In hex.
};

std::optional<Finding> obstacle_in(const Sighting& table, const Identity& identity, int version) {
  const Table& shape = table.shape;
  const std::string subject = identity.heap == shape.name
                                  ? shape.name.text()
                                  : fmt::format("{}, a partition of {},", identity.heap.text(), shape.name.text());
  const auto finding = [&](std::string_view problem, std::vector<std::string> remedies) {
    remedies.emplace_back("or leave the table out of `tables`");
    return Finding{.problem = fmt::format("{} {}", subject, problem), .remedies = std::move(remedies)};
  };
  const std::string alter = "ALTER TABLE " + quote_name(identity.heap);
  if (!identity.is_logged)
    return finding("is unlogged or foreign, so its changes are not in the log", {alter + " SET LOGGED;"});
  const auto is_logged = [&](const KeyPart& part) { return table.layout.attributes[part.column].is_logged; };
  if (!std::ranges::all_of(shape.key, is_logged)) {
    return finding("has a generated column in its key, which this server leaves out of its log",
                   {"use the trigger strategy, or PostgreSQL 18"});
  }
  if (identity.is_full) {
    if (version < logs_generated_columns || std::ranges::all_of(table.layout.attributes, &Attribute::is_logged))
      return std::nullopt;
    return finding(
        "has REPLICA IDENTITY FULL and a virtual column, so publishing it would make its UPDATE and DELETE fail",
        {"give it a primary key, and then: " + alter + " REPLICA IDENTITY DEFAULT;"});
  }
  if (identity.columns.empty()) {
    return finding("has no replica identity, so publishing it would make its UPDATE and DELETE fail",
                   {alter + " REPLICA IDENTITY FULL;",
                    "or give it a primary key that is not deferrable, or REPLICA IDENTITY USING INDEX"});
  }
  const auto is_covered = [&](const KeyPart& part) {
    return std::ranges::count(identity.columns, to_hex(shape.columns[part.column].name)) > 0;
  };
  if (!shape.key.empty() && std::ranges::all_of(shape.key, is_covered)) return std::nullopt;
  return finding("has a replica identity that does not tell which row of the table has changed",
                 {alter + " REPLICA IDENTITY FULL;"});
}

void add_heap(Sighting& table, const Row& row, Source& source) {
  const Oid oid = id_in(row[1]);
  if (row[0] == row[1]) {
    table.layout.is_partitioned = row[2] == "p";
    table.layout.last_number = static_cast<int>(sql::number_of(row[3]));
    table.is_owned = row[4] == "t";
    table.is_readable = row[14] == "t";
  }
  if (row[2] == "p") return;
  table.layout.heaps[oid] = {.file = id_in(row[5]), .link = row[6]};
  for (const std::string_view xid : split(row[7], ' ')) table.makers[oid].insert(id_in(xid));
  if (row[8] == "t") table.born_as_partitions[oid] = id_in(row[15]);
  if (table.obstacle) return;
  Identity identity{
      .heap = source.name_of(row[9], row[10]), .is_logged = row[2] == "r" && row[11] == "p", .is_full = row[12] == "f"};
  if (!row[13].empty()) identity.columns = split(row[13], ' ');
  table.obstacle = obstacle_in(table, identity, source.session().version());
}

void add_key(Sighting& table, const Row& row) {
  const std::string numbers = join_each(table.shape.key, " ", [&](const KeyPart& part) {
    return std::to_string(table.layout.attributes[part.column].number);
  });
  if (table.layout.key != 0 || numbers != row[1]) return;
  table.layout.key = id_in(row[2]);
  table.keyed_by = id_in(row[3]);
}

std::map<Oid, Sighting> sight(Source& source, const std::map<std::int64_t, TableName>& names) {
  std::map<Oid, Sighting> tables;
  if (names.empty()) return tables;
  Session& session = source.session();
  const std::map<std::int64_t, sql::TableFacts> described = source.describe(names);
  for (const auto& [oid, facts] : described) {
    Sighting& table = tables[static_cast<Oid>(oid)];
    table.shape = facts.shape;
    for (const auto& [part, holds_rows] : facts.storage.parts) table.layout.type_parts.insert(part);
  }
  const std::string oids =
      "'{" + join_each(names, ",", [](const auto& table) { return std::to_string(table.first); }) + "}'::oid[]";
  for (const Row& row : session.query(fmt::format(attributes_query, oids)).rows) {
    std::vector<Attribute>& attributes = tables.at(id_in(row[0])).layout.attributes;
    const sql::ColumnFacts& facts = described.at(id_in(row[0])).columns.at(attributes.size());
    attributes.push_back(
        {.number = static_cast<int>(sql::number_of(facts.id)),
         .type = id_in(row[1]),
         .modifier = static_cast<std::int32_t>(sql::number_of(row[2])),
         .version = id_in(facts.version),
         .expression = id_in(row[4]),
         .is_logged = row[3].empty() || (row[3] == "s" && session.version() >= logs_generated_columns)});
  }
  for (const Row& row : session.query(fmt::format(keys_query, oids)).rows) add_key(tables.at(id_in(row[0])), row);
  const std::string tree = fmt::format(with_tree, oids);
  for (const Row& row : session.query(tree + std::string(heaps_query)).rows)
    add_heap(tables.at(id_in(row[0])), row, source);
  for (const Row& row : session.query(tree + std::string(defaults_query)).rows)
    tables.at(id_in(row[0])).defaults[row[1]] = row[2];
  return tables;
}

Look take_look(WalServer& server, std::optional<Oid> only) {
  Source& source = server.source();
  Session& session = server.session();
  const bool has_own_transaction = !session.in_transaction();
  if (has_own_transaction) source.begin_snapshot();
  const Row head = session.query(fmt::format(publication_query, quote_text(server.name()))).rows.at(0);
  std::map<std::int64_t, TableName> names = source.all_tables(only);
  if (!only) std::erase_if(names, [&](const auto& table) { return !server.capture().tables.matches(table.second); });
  Look look{.visibility = Visibility(head[0]), .owns_publication = head[3] == "t", .tables = sight(source, names)};
  if (!head[1].empty()) {
    look.publication = head[4] == "t" ? Look::Publication::sound : Look::Publication::altered;
    std::string query = fmt::format(
        members_query, session.version() >= 150000 ? "prqual IS NULL AND prattrs IS NULL" : "true", head[1]);
    if (only) query += fmt::format(" AND prrelid = {}", *only);
    for (const Row& row : session.query(query).rows) {
      const auto table = look.tables.find(id_in(row[0]));
      if (table == look.tables.end()) {
        look.strays.push_back(source.name_of(row[3], row[4]));
        continue;
      }
      table->second.is_listed = true;
      if (head[4] == "t" && row[2] == "t" && !table->second.obstacle)
        table->second.layout.membership = head[2] + " " + row[1];
    }
  }
  if (has_own_transaction) source.end_snapshot();
  return look;
}

}  // namespace

Look look_at_all(WalServer& server) { return take_look(server, std::nullopt); }

Look look_at(WalServer& server, Oid table) { return take_look(server, table); }

std::set<Oid> heaps_begun_by(WalServer& server, const TableName& table, const std::set<Xid>& writers) {
  const std::string query =
      fmt::format("SELECT DISTINCT tableoid FROM {} WHERE ctid < '(16,0)' AND xmin = ANY('{{{}}}'::xid[])",
                  quote_name(table), join_each(writers, ",", [](Xid xid) { return std::to_string(xid); }));
  std::set<Oid> heaps;
  try {
    for (const Row& row : server.session().query(query).rows) heaps.insert(id_in(row[0]));
  } catch (const sql::Failure& failure) {
    if (!failure.is_about_a_changed_table()) throw;
  }
  return heaps;
}

}  // namespace tailrace::postgres
