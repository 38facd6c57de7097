#include "strategies/log/mysql/schema_history.h"

#include <algorithm>

#include "sql/mysql/session.h"
#include "strategies/log/mysql/ddl/definition_codec.h"
#include "strategies/log/mysql/ddl/table_parser.h"

namespace tailrace::mysql {
namespace {

// Beyond this many notes, tables in databases that no pattern reaches are no longer taken in.
constexpr std::size_t most_for_other_databases = 20'000;

std::string table_note(const TableName& name) { return "table " + quote_name(name); }
std::string database_note(const std::string& db) { return "database " + quote_name(db); }
std::string whole_note(const std::string& db) { return "all of " + quote_name(db); }
constexpr std::string_view cascades_note = "cascades ";

TableName table_of(const Notes::Note& note) {
  Lexer lexer(note.name, {});
  lexer.take();
  return ddl::take_table(lexer, "");
}

// The same table under another name, with its columns as they are.
ddl::Outcome copied(Definition table, const TableName& name) {
  ddl::Outcome outcome;
  for (const ColumnDefinition& column : table.columns) outcome.columns.push_back({.source = column.column.name});
  outcome.table = std::move(table);
  outcome.table.name = name;
  return outcome;
}

}  // namespace

// A script may define a table without saying in which database.
Notes::Entry SchemaHistory::note_of(const TableName& name) const {
  const Notes::Entry own = notes_.find(table_note(name));
  return own ? own : notes_.find(table_note({.table = name.table}));
}

bool SchemaHistory::has(const TableName& name) const { return note_of(name) != nullptr; }

std::optional<Definition> SchemaHistory::find(const TableName& name) const {
  const Notes::Entry note = note_of(name);
  return note && !note->text.empty() ? std::optional(ddl::decode(name, note->text)) : std::nullopt;
}

bool SchemaHistory::has_room_for(const std::string& db) const {
  return notes_.entries().size() < most_for_other_databases || watches(db);
}

void SchemaHistory::put(const Definition& table) {
  if (!has(table.name)) put_unknown(table.name);
  if (has(table.name)) notes_.put(table_note(table.name), ddl::encode(table));
}

void SchemaHistory::put_unknown(const TableName& name) {
  if (has_room_for(name.db) || has(name)) {
    notes_.put(table_note(name), "");
  } else {
    notes_.erase(whole_note(name.db));
  }
}

void SchemaHistory::erase(const TableName& name) {
  notes_.erase(table_note(name));
  if (has(name)) put_unknown(name);
}

bool SchemaHistory::knows_all_of(const std::string& db) const { return notes_.find(whole_note(db)) != nullptr; }

void SchemaHistory::know_all_of(const std::string& db) {
  if (has_room_for(db)) notes_.put(whole_note(db), "");
}

SchemaHistory::Cascades SchemaHistory::cascades() const {
  Cascades found;
  for (const Notes::Entry& note : notes_.starting_with(cascades_note))
    found[table_of(*note)] = ddl::cascading_keys(note->text, "", {});
  return found;
}

void SchemaHistory::put_cascades(const Cascades& cascades) {
  for (const Notes before = notes_; const Notes::Entry& note : before.starting_with(cascades_note)) {
    if (!cascades.contains(table_of(*note))) notes_.erase(note->name);
  }
  for (const auto& [child, keys] : cascades) {
    std::string clauses;
    for (const ddl::ForeignKey& key : keys) clauses += key.clause() + ",";
    notes_.put(std::string(cascades_note) + quote_name(child), std::move(clauses));
  }
}

std::string SchemaHistory::database_collation(const std::string& db) const {
  const Notes::Entry note = notes_.find(database_note(db));
  if (note && !note->text.empty()) return note->text;
  return std::string(assumes_defaults_ ? assumed_collation : "");
}

void SchemaHistory::put_database(const std::string& db, std::string collation) {
  if (has_room_for(db) || notes_.find(database_note(db))) notes_.put(database_note(db), std::move(collation));
}

bool SchemaHistory::watches(const std::string& db) const {
  return std::ranges::any_of(filter_.patterns(),
                             [&](const TablePattern& pattern) { return pattern.matches_container(db); });
}

void SchemaHistory::apply(const Statement& statement, const ddl::Context& context, const Tell& tell) {
  const std::vector<TableName>& tables = statement.tables;
  const auto is_missing = [&](const TableName& name) { return knows_all_of(name.db) && !has(name); };
  switch (statement.kind) {
    case Statement::Kind::create:
      // Only MySQL logs one that does nothing. It is believed only where every table would be known.
      if (statement.conditional && !context.flavor.is_mariadb) {
        if (has(tables.front())) break;
        if (!knows_all_of(tables.front().db)) {
          tell(kept({.kind = Effect::Kind::created, .name = tables.front()}));
          break;
        }
      }
      tell(create(statement, context));
      break;
    case Statement::Kind::alter:
      if (!statement.conditional || !is_missing(tables.front())) alter(statement, context, tell);
      break;
    case Statement::Kind::rename:
      for (std::size_t i = 0; i + 1 < tables.size(); i += 2) {
        if (!statement.conditional || !is_missing(tables[i])) tell(rename(tables[i], tables[i + 1]));
      }
      break;
    case Statement::Kind::drop:
      for (const TableName& name : tables) tell(drop(name));
      break;
    case Statement::Kind::create_database:
    case Statement::Kind::alter_database:
    case Statement::Kind::drop_database: change_database(statement, context, tell); break;
    default: break;
  }
}

SchemaHistory::Effect SchemaHistory::kept(Effect effect) {
  if (effect.after) {
    put(effect.after->table);
  } else {
    put_unknown(effect.name);
  }
  return effect;
}

SchemaHistory::Effect SchemaHistory::create(const Statement& statement, const ddl::Context& context) {
  const TableName& name = statement.tables.front();
  Effect effect{.kind = Effect::Kind::created, .name = name, .moves_rows = statement.changes.moves_rows};
  try {
    if (statement.tables.size() == 1) {
      effect.after = copied(ddl::create_table(name, statement.changes, database_collation(name.db), context), name);
    } else if (std::optional<Definition> model = find(statement.tables[1]);
               model && statement.changes.not_understood.empty()) {
      effect.after = copied(std::move(*model), name);
    }
  } catch (const ddl::CannotFollow& what) {
    effect.not_understood = what.what();
  }
  if (effect.after) effect.after->table.is_faithful_copy = ddl::is_copy_name(name.table);
  return kept(std::move(effect));
}

void SchemaHistory::alter(const Statement& statement, const ddl::Context& context, const Tell& tell) {
  const ddl::Changes& changes = statement.changes;
  const TableName& name = statement.tables.front();
  Effect effect{.name = name, .before = find(name), .moves_rows = changes.moves_rows};
  try {
    if (effect.before) {
      effect.after = ddl::alter_table(*effect.before, changes, statement.ignores, database_collation(name.db), context);
      effect.moves_rows = effect.after->moves_rows;
    }
  } catch (const ddl::CannotFollow& what) {
    effect.not_understood = what.what();
  }
  if (changes.may_reshape() || !effect.moves_rows.empty()) distrust_copies_of(name);
  tell(kept(std::move(effect)));
  if (changes.new_name && *changes.new_name != name) tell(rename(name, *changes.new_name));

  using Role = ddl::Changes::Role;
  if (changes.partner_role == Role::none) return;
  if (changes.partner_role == Role::absorbed) {
    tell(drop(changes.partner));
    return;
  }
  const bool is_new = changes.partner_role == Role::split_off;
  Effect partner{.kind = is_new ? Effect::Kind::created : Effect::Kind::altered,
                 .name = changes.partner,
                 .before = find(is_new ? name : changes.partner),
                 .moves_rows = changes.moves_rows};
  if (partner.before) partner.after = copied(*partner.before, partner.name);
  tell(kept(std::move(partner)));
}

SchemaHistory::Effect SchemaHistory::rename(const TableName& from, const TableName& to) {
  Effect effect{.kind = Effect::Kind::renamed, .name = to, .from = from, .before = find(from)};
  effect.may_be_view = knows_all_of(from.db) && !has(from);
  if (effect.may_be_view) return effect;
  if (effect.before) {
    effect.after = copied(*effect.before, to);
    effect.after->table.is_faithful_copy = false;
  }
  erase(from);
  return kept(std::move(effect));
}

SchemaHistory::Effect SchemaHistory::drop(const TableName& name) {
  erase(name);
  return {.kind = Effect::Kind::dropped, .name = name};
}

std::vector<TableName> SchemaHistory::tables_in(const std::string& db, std::string_view start) const {
  std::vector<TableName> names;
  for (const Notes::Entry& note : notes_.starting_with("table " + quote_name(db) + ".`" + std::string(start)))
    names.push_back(table_of(*note));
  return names;
}

void SchemaHistory::distrust_copies_of(const TableName& name) {
  for (const TableName& other : tables_in(name.db, "_")) {
    std::optional<Definition> copy = ddl::is_copy_of(other, name) ? find(other) : std::nullopt;
    if (!copy) continue;
    copy->is_faithful_copy = false;
    put(*copy);
  }
}

void SchemaHistory::change_database(const Statement& statement, const ddl::Context& context, const Tell& tell) {
  const std::string& db = statement.names.front();
  const ddl::Encoding& encoding = statement.changes.encoding;
  if (statement.kind == Statement::Kind::alter_database) {
    const bool inherits = encoding.charset == ddl::Encoding::inherited;
    put_database(db, context.collation(encoding, inherits ? context.server_collation : database_collation(db)));
    return;
  }
  // The servers log it even when it does nothing. One that is watched would be known if it existed.
  if (statement.kind == Statement::Kind::create_database && statement.conditional &&
      (knows_all_of(db) || !database_collation(db).empty() || !watches(db)))
    return;
  for (const TableName& name : tables_in(db)) tell(drop(name));
  notes_.erase(database_note(db));
  notes_.erase(whole_note(db));
  if (statement.kind == Statement::Kind::drop_database) return;
  put_database(db, context.collation(encoding, context.server_collation));
  know_all_of(db);
}

}  // namespace tailrace::mysql
