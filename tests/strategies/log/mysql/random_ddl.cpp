#include "tests/strategies/log/mysql/random_ddl.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sql/mysql/session.h"

namespace tailrace::test {
namespace {

// Types that one may be changed into another, with defaults and values for them.
struct Family {
  std::vector<std::string> marks;  // Parts of the catalog's words for them.
  std::vector<std::string> types;
  std::vector<std::string> options;
  std::vector<std::string> values;
};

const std::vector<Family>& families() {
  static const std::vector<std::string> signs = {" UNSIGNED", " SIGNED", " ZEROFILL"};
  static const std::vector<std::string> encodings = {" CHARSET latin1",
                                                     " CHARACTER SET utf8",
                                                     " CHAR SET 'utf8mb4'",
                                                     " BINARY",
                                                     " ASCII",
                                                     " UNICODE",
                                                     " CHARSET binary",
                                                     " COLLATE utf8mb4_unicode_ci",
                                                     " CHARSET gbk COLLATE gbk_bin",
                                                     " CHARSET utf16",
                                                     " COMPRESSED",
                                                     " CHARSET utf8mb4 COLLATE uca1400_ai_ci"};
  static const std::vector<Family> all = {
      {{"enum", "set"},
       {"ENUM('a','b')", "ENUM('b','a','é')", R"(ENUM('a','b','it''s \\ \n','c  '))", "enum(\"a\",x'42','')",
        "SET('a','b')", "SET('a','é','b')", "SET('b','a')", "ENUM('A','b')", "VARCHAR(20)"},
       encodings,
       {"'a'", "'b'", "'b,a'", "''", "1", "'é'"}},
      {{"geom", "point", "json", "uuid", "inet", "vector"},
       {"GEOMETRY", "POINT", "GEOMETRYCOLLECTION", "JSON", "JSON", "UUID", "INET6", "VECTOR(3)"},
       {" SRID 0", " REF_SYSTEM_ID = 0"},
       {"('{}')", "('[1, 2.0]')", "'::1'"}},
      {{"int"},
       {"INT", "INTEGER(5)", "TINYINT", "TINYINT(1)", "BOOL", "SMALLINT", "MIDDLEINT", "BIGINT", "INT8", "INT",
        "SERIAL"},
       signs,
       {"0", "7", "-7", "'007'", "300", "+1", "TRUE", "1.0", "1.5", "4000000000", "0x10", "(3)", "(1 + 1)", "1e2"}},
      {{"decimal"},
       {"DECIMAL", "DEC(5)", "NUMERIC(8,2)", "FIXED(12,2)", "DECIMAL(4,2)", "DECIMAL(12,4)"},
       signs,
       {"0", "-0.0", ".5", "'1.25'", "-12.5", "1.255", "123456"}},
      {{"float", "double"},
       {"FLOAT", "FLOAT(30)", "FLOAT(7,2)", "DOUBLE", "DOUBLE PRECISION", "REAL", "FLOAT8", "DOUBLE(9,1)"},
       signs,
       {"0", "0.1", "-1.5e-3", "'2.5'", "1234567", "16777217", "3.14159265358979"}},
      {{"bit", "year"},
       {"BIT", "BIT(9)", "BIT(64)", "YEAR", "YEAR(4)"},
       {""},
       {"0", "1", "b'101'", "0b1", "2026", "'0'", "70"}},
      {{"date", "time"},
       {"DATE", "TIME", "TIME(2)", "DATETIME", "DATETIME(3)", "TIMESTAMP", "TIMESTAMP(3)", "TIMESTAMP(0)"},
       {" ON UPDATE CURRENT_TIMESTAMP"},
       {"0", "'2026-01-02'", "'2026-01-02 03:04:05'", "'2026-01-02 03:04:05.5'", "'03:04:05'", "NOW()", "NOW(3)",
        "CURRENT_TIMESTAMP", "'0000-00-00 00:00:00'", "20260102", "DATE '2026-01-02'"}},
      {{"binary", "blob"},
       {"BINARY", "BINARY(4)", "VARBINARY(4)", "VARBINARY(300)", "BLOB", "TINYBLOB", "BLOB(70000)", "LONG VARBINARY"},
       {""},
       {"''", "'a'", "x'00ff'", "0x1", "'é'", "('b')"}},
      {{""},
       {"CHAR", "CHAR(5)", "NCHAR(9)", "VARCHAR(3)", "VARCHAR(9)", "VARCHAR(100)", "CHARACTER VARYING(1000)",
        "NATIONAL VARCHAR(9)", "VARCHAR(20000)", "TINYTEXT", "TEXT", "TEXT(100)", "LONG", "LONGTEXT"},
       encodings,
       {"''", "'a'", "'ab   '", "'é'", "'表'", "'🌊'", "'it''s \\' \\t'", "'a' 'b'", "12", "_latin1'x'", "N'n'",
        "('t')"}},
  };
  return all;
}

const Family& family_of(const std::string& type) {
  const std::string word = type.substr(0, type.find_first_of("( "));
  return *std::ranges::find_if(families(), [&](const Family& family) {
    return std::ranges::any_of(family.marks, [&](const std::string& mark) { return contains(word, mark); });
  });
}

std::vector<std::string> column_names(const mysql::Definition& table) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const mysql::ColumnDefinition& column : table.columns) names.push_back(mysql::quote_name(column.column.name));
  return names;
}

}  // namespace

std::string RandomDdl::new_name() {
  return any({"a",     "b",     "C",      "d",     "e",   "f",   "g",         "h",      "i",       "j",      "k",
              "`key`", "`x y`", "`a``b`", "größe", "1st", "a_2", "`primary`", "period", "comment", "vector", "engine"});
}

std::string RandomDdl::declaration(const std::string& like) {
  // Integers and text are what most columns are.
  const std::string wanted = like.empty() && one_in(3) ? any({"int", "char"}) : like;
  const Family& family = wanted.empty() ? families()[random_() % families().size()] : family_of(wanted);
  std::string text = any(family.types) + maybe(4, family.options);
  // MySQL accepts a virtual geometry that it then cannot read.
  if (one_in(25) && family.marks.front() != "geom")
    return text + any({" AS (1) STORED", " GENERATED ALWAYS AS (CONCAT('1', '')) VIRTUAL"});
  text += any({"", " NULL", " NOT NULL", " NOT NULL"});
  if (one_in(2)) text += " DEFAULT " + (one_in(9) ? "NULL" : any(family.values));
  text +=
      maybe(7, {" COMMENT 'x, DROP a'", " /* NOT NULL */", " /*!50000 UNIQUE */", " UNIQUE KEY", " PRIMARY KEY",
                " INVISIBLE", " CHECK (1 IN (1, 2))", " AUTO_INCREMENT UNIQUE", " /*!99999 UNIQUE */", " -- KEY\n"});
  return text;
}

std::string RandomDdl::index(const Choices& columns) {
  const auto part = [&] { return any(columns) + maybe(8, {"(2)", " DESC", " ASC"}); };
  const std::string parts = " (" + part() + (one_in(3) ? ", " + part() : "") + ")";
  if (one_in(12))
    return maybe(2, {"CONSTRAINT fk "}) + "FOREIGN KEY (" + any(columns) +
           ") REFERENCES parent (id) ON DELETE NO ACTION";
  if (one_in(20)) return any({"CHECK (1 = 1)", "CONSTRAINT ck CHECK (2 > 1)", "UNIQUE ((" + any(columns) + " + 1))"});
  return any({"PRIMARY KEY", "UNIQUE", "UNIQUE", "UNIQUE KEY " + new_name(), "CONSTRAINT " + new_name() + " UNIQUE",
              "KEY", "INDEX " + new_name(), "UNIQUE INDEX USING BTREE", "KEY IF NOT EXISTS " + new_name()}) +
         parts + maybe(9, {" USING HASH", " COMMENT 'i'"});
}

std::string RandomDdl::create(const std::string& table) {
  Choices names;
  Choices elements;
  for (auto count = 1 + (random_() % 4); count > 0; --count)
    elements.push_back(names.emplace_back(new_name()) + " " + declaration());
  while (one_in(2)) elements.push_back(index(names));
  return fmt::format("CREATE TABLE {}{} ({}){}{}", maybe(5, {"IF NOT EXISTS "}), table, join(elements, ", "),
                     maybe(3, {" DEFAULT CHARSET = latin1", " COLLATE utf8_bin", " CHARSET utf8mb4, COMMENT 'SELECT'"}),
                     maybe(4, {" ENGINE MyISAM", " ENGINE = InnoDB ROW_FORMAT = DYNAMIC", " WITH SYSTEM VERSIONING",
                               " PARTITION BY KEY () PARTITIONS 2"}));
}

std::string RandomDdl::clause(const mysql::Definition& table) {
  const Choices columns = column_names(table);
  const std::size_t chosen = random_() % columns.size();
  const std::string& column = columns[chosen];
  const std::string like = one_in(8) ? "" : table.columns[chosen].column.type;
  const std::string place = maybe(3, {" FIRST", " AFTER " + any(columns), " AFTER " + any(columns)});
  const std::string old_index =
      table.indexes.empty() ? "a" : mysql::quote_name(table.indexes[random_() % table.indexes.size()].name);
  switch (random_() % 16) {
    case 0:
    case 1:
    case 2:
      return "ADD " + maybe(2, {"COLUMN ", "COLUMN ", "IF NOT EXISTS "}) + new_name() + " " + declaration() + place;
    case 3: return fmt::format("ADD ({} {}, {} {})", new_name(), declaration(), new_name(), declaration());
    case 4:
    case 5: return "DROP " + any({column, "COLUMN " + to_lower(column), "IF EXISTS " + new_name()});
    case 6:
    case 7:
    case 8: return "MODIFY " + maybe(3, {"COLUMN ", "IF EXISTS "}) + column + " " + declaration(like) + place;
    case 9: return "CHANGE " + column + " " + any({new_name(), any(columns)}) + " " + declaration(like) + place;
    case 10: return "RENAME COLUMN " + column + " TO " + new_name();
    case 11:
    case 12: return "ADD " + index(columns);
    case 13:
      return any({"DROP PRIMARY KEY", "DROP INDEX " + old_index, "DROP KEY " + old_index,
                  "DROP CONSTRAINT " + old_index, "RENAME INDEX " + old_index + " TO " + new_name(),
                  "DROP FOREIGN KEY fk"});
    case 14:
      return any({"CONVERT TO CHARACTER SET utf8mb4", "CONVERT TO CHARSET latin1 COLLATE latin1_bin",
                  "CONVERT TO CHARSET DEFAULT", "DEFAULT CHARSET utf8", "COLLATE = utf8mb4_bin", "ENGINE = MyISAM",
                  "ENGINE InnoDB", "ADD SYSTEM VERSIONING", "DROP SYSTEM VERSIONING"});
    default:
      return any({"ALTER " + column + " SET DEFAULT 1", "ALTER COLUMN " + column + " DROP DEFAULT", "FORCE",
                  "ALGORITHM = COPY", "LOCK SHARED", "COMMENT 'a' AUTO_INCREMENT = 9", "DISABLE KEYS"});
  }
}

std::string RandomDdl::alter(const mysql::Definition& table) {
  const std::string name = mysql::quote_name(table.name.table);
  if (one_in(25))
    return fmt::format("CREATE {}INDEX {} ON {} ({})", maybe(2, {"UNIQUE "}), new_name(), name,
                       any(column_names(table)));
  if (one_in(25) && !table.indexes.empty())
    return fmt::format("DROP INDEX {} ON {}", mysql::quote_name(table.indexes.front().name), name);
  Choices clauses = {clause(table)};
  while (one_in(3)) clauses.push_back(clause(table));
  return fmt::format("ALTER TABLE {} {}", name, join(clauses, ", "));
}

std::string RandomDdl::insert(const mysql::Definition& table) {
  Choices assignments;
  for (const mysql::ColumnDefinition& column : table.columns) {
    if (column.generated || one_in(6)) continue;
    assignments.push_back(mysql::quote_name(column.column.name) + " = " + any(family_of(column.column.type).values));
  }
  return fmt::format("INSERT IGNORE {} SET {}", mysql::quote_name(table.name.table), join(assignments, ", "));
}

std::string RandomDdl::session_setting() {
  return any({"SET sql_mode = ''", "SET sql_mode = DEFAULT", "SET sql_mode = 'STRICT_ALL_TABLES'",
              "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", "SET explicit_defaults_for_timestamp = OFF",
              "SET explicit_defaults_for_timestamp = ON", "SET time_zone = '-03:30'", "SET time_zone = SYSTEM",
              "SET binlog_alter_two_phase = ON", "SET default_collation_for_utf8mb4 = utf8mb4_general_ci",
              "SET system_versioning_alter_history = KEEP", "ALTER DATABASE DEFAULT CHARSET latin1",
              "ALTER DATABASE DEFAULT COLLATE utf8mb4_bin"});
}

}  // namespace tailrace::test
