#include "strategies/log/mysql/ddl/alter.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "strategies/log/mysql/character_sets.h"
#include "strategies/log/mysql/ddl/column_types.h"
#include "strategies/log/mysql/ddl/fill.h"
#include "strategies/log/mysql/ddl/indexes.h"
#include "strategies/log/mysql/ddl/retype.h"

namespace tailrace::mysql::ddl {
namespace {

std::string engine_named(const std::string& name) {
  static const std::map<std::string, std::string> aliases = {
      {"innobase", "innodb"}, {"heap", "memory"}, {"merge", "mrg_myisam"}, {"maria", "aria"}};
  const auto found = aliases.find(name);
  return found == aliases.end() ? name : found->second;
}

bool stores_rows(const Definition& table) {
  return table.is_transactional() || table.engine == "myisam" || table.engine == "aria";
}

void forget_lineage(Definition& table) {
  for (ColumnDefinition& column : table.columns) {
    column.first_name.clear();
    column.is_added = false;
    column.fill.reset();
  }
}

// The servers take a statement's clauses in passes: first those that drop or change a column, which name it as it
// was; then, in their order, those that add or move one, which name its neighbour as it will be.
class Alteration {
 public:
  Alteration(const Definition& before, const Changes& changes, const Context& context)
      : before_(before), changes_(changes), context_(context), table_(before) {
    if (!changes.not_understood.empty()) throw CannotFollow(changes.not_understood);
  }

  Outcome run(bool ignores, std::string_view database_collation) && {
    set_options(database_collation);
    for (const ColumnDefinition& column : before_.columns) keep_or_change(column);
    for (const ColumnChange& change : changes_.columns) add_or_move(change);
    table_.columns.clear();
    std::map<std::string, std::string> new_names;
    for (Slot& slot : slots_) {
      if (changes_.conversion) slot.now.column = converted(std::move(slot.now.column), converted_to_);
      if (slot.was != nullptr) new_names[to_lower(slot.was->column.name)] = slot.now.column.name;
      if (table_.find(slot.now.column.name) != nullptr)
        throw CannotFollow(fmt::format(R"(a second column "{}")", slot.now.column.name));
      table_.columns.push_back(slot.now);
    }
    if (table_.columns.empty()) throw CannotFollow("a table without columns");
    change_indexes(table_, before_, new_names, changes_.indexes, context_.flavor);

    Outcome outcome{.moves_rows = changes_.moves_rows};
    if (ignores) outcome.moves_rows = "ALTER IGNORE";
    if (table_.engine != before_.engine && !(stores_rows(before_) && stores_rows(table_)))
      outcome.moves_rows = "a change of the engine";
    for (std::size_t i = 0; i < slots_.size(); ++i) outcome.columns.push_back(trace(slots_[i], table_.columns[i]));
    if (!is_copy_name(table_.name.table)) forget_lineage(table_);
    table_.is_faithful_copy &= !changes_.constrains_rows && outcome.moves_rows.empty();
    outcome.table = std::move(table_);
    return outcome;
  }

 private:
  using Action = ColumnChange::Action;

  struct Slot {
    ColumnDefinition now;
    const ColumnDefinition* was = nullptr;
    const ColumnSpec* spec = nullptr;  // If the statement has declared it.
  };

  void set_options(std::string_view database_collation) {
    if (changes_.conversion) {
      Encoding target = *changes_.conversion;
      // MariaDB takes only the character set from the database.
      if (context_.flavor.is_mariadb && target.charset == Encoding::inherited)
        target.charset = charset_of(database_collation);
      table_.collation = converted_to_ = context_.collation(target, database_collation);
      if (!changes_.encoding.empty() && context_.collation(changes_.encoding, converted_to_) != converted_to_)
        throw CannotFollow("a conversion and another default character set");
      if (converted_to_.empty()) throw CannotFollow("a default character set that is not known");
    }
    if (!changes_.encoding.empty()) {
      const bool inherits = changes_.encoding.charset == Encoding::inherited;
      table_.collation = context_.collation(changes_.encoding, inherits ? database_collation : table_.collation);
    }
    if (!changes_.engine.empty()) table_.engine = engine_named(changes_.engine);
    table_.versioned = changes_.versioned.value_or(table_.versioned);
  }

  void declare(Slot& slot, const ColumnSpec& spec) const {
    slot.spec = &spec;
    slot.now.column = resolve(spec, table_.collation, context_);
    slot.now.generated = spec.generated;
    slot.now.auto_increment = spec.auto_increment;
    slot.now.ends_period = spec.ends_period;
  }

  void keep_or_change(const ColumnDefinition& column) {
    Slot slot{.now = column, .was = &column};
    for (const ColumnChange& change : changes_.columns) {
      if (change.action == Action::add || !equal_ignoring_case(change.name, column.column.name)) continue;
      if (change.action == Action::drop) return;
      if (change.action == Action::rename) slot.now.column.name = change.spec.name;
      if (change.action == Action::set_default) slot.now.fill.reset();
      if (change.action == Action::change) declare(slot, change.spec);
    }
    slots_.push_back(std::move(slot));
  }

  auto slot_named(std::string_view name) {
    return std::ranges::find_if(slots_,
                                [&](const Slot& slot) { return equal_ignoring_case(slot.now.column.name, name); });
  }

  // MariaDB judges a condition by the table as it was, and by the columns that the statement has declared before.
  [[nodiscard]] bool is_moot(const ColumnChange& change) const {
    if (!change.conditional) return false;
    const auto may_be_it = [&](const ColumnDefinition& other) {
      return !is_ascii(other.column.name) && other.column.name.size() == change.name.size();
    };
    if (!is_ascii(change.name) && before_.find(change.name) == nullptr &&
        std::ranges::any_of(before_.columns, may_be_it))
      throw CannotFollow("a condition on a name that may differ in case");
    if (change.action != Action::add) return before_.find(change.name) == nullptr;
    return before_.find(change.name) != nullptr ||
           std::any_of(changes_.columns.data(), &change, [&](const ColumnChange& earlier) {
             return earlier.action <= Action::change && equal_ignoring_case(earlier.spec.name, change.name);
           });
  }

  void add_or_move(const ColumnChange& change) {
    if (is_moot(change)) return;
    if (change.action == Action::add) {
      Slot slot;
      declare(slot, change.spec);
      place(std::move(slot), change.after);
      return;
    }
    if (change.action == Action::set_default) {
      // It may be meant for a column that the same statement adds.
      if (const auto slot = slot_named(change.name); slot != slots_.end() && slot->was == nullptr) slot->spec = nullptr;
      return;
    }
    const auto slot = std::ranges::find(slots_, &change.spec, &Slot::spec);
    if (before_.find(change.name) == nullptr || (change.action == Action::change && slot == slots_.end()))
      throw CannotFollow(fmt::format(R"(the unknown column "{}")", change.name));
    if (!change.after) return;
    Slot moved = std::move(*slot);
    slots_.erase(slot);
    place(std::move(moved), change.after);
  }

  void place(Slot slot, const std::optional<std::string>& after) {
    auto at = after ? slots_.begin() : slots_.end();
    if (after && !after->empty()) {
      at = slot_named(*after);
      if (at == slots_.end()) throw CannotFollow(fmt::format(R"(the unknown column "{}")", *after));
      ++at;
    }
    slots_.insert(at, std::move(slot));
  }

  Lineage trace(const Slot& slot, ColumnDefinition& now) const {
    std::optional<Fill> fill = slot.spec != nullptr ? fill_of(*slot.spec, now.column, context_) : std::nullopt;
    if (slot.spec != nullptr) {
      // A copy is filled later, by another clock.
      const bool is_clock = slot.spec->default_value && slot.spec->default_value->type == Literal::Type::now;
      now.fill = is_clock ? std::nullopt : fill;
    }
    if (slot.was == nullptr) {
      now.is_added = !before_.columns.empty();
      return {.fill = fill, .is_rewritten = !fill};
    }
    const std::string& old_name = slot.was->column.name;
    if (now.first_name.empty() && now.column.name != old_name) now.first_name = old_name;
    return {.source = old_name, .is_rewritten = rewrites(slot, now)};
  }

  [[nodiscard]] bool rewrites(const Slot& slot, const ColumnDefinition& now) const {
    const Syntax& syntax = context_.syntax;
    const ColumnDefinition& was = *slot.was;
    if (now.generated && !now.ends_period && (slot.spec != nullptr || retypes_any())) return true;
    // The rows that hold NULL or 0 are given numbers.
    if (now.auto_increment && !was.auto_increment && (was.column.nullable || !syntax.has(Mode::no_auto_value_on_zero)))
      return true;
    if (syntax.has(Mode::pad_char_to_full_length) && was.column.type.starts_with("char") && was.column != now.column)
      return true;
    const bool is_checked =
        syntax.has(Mode::strict_all_tables) || (syntax.has(Mode::strict_trans_tables) && table_.is_transactional());
    return !keeps_values(was.column, now.column, is_checked);
  }

  // An expression may give another result for the same value in another type or collation.
  [[nodiscard]] bool retypes_any() const {
    return std::ranges::any_of(slots_, [](const Slot& slot) {
      return slot.was != nullptr && (slot.was->column.collation != slot.now.column.collation ||
                                     !keeps_values(slot.was->column, slot.now.column, false));
    });
  }

  const Definition& before_;
  const Changes& changes_;
  const Context& context_;
  Definition table_;
  std::string converted_to_;
  std::vector<Slot> slots_;
};

const ColumnDefinition* original_of(const ColumnDefinition& column, const Definition& original) {
  return original.find(column.first_name.empty() ? column.column.name : column.first_name);
}

// The tools copy with INSERT IGNORE, so a stricter unique index drops rows.
bool may_refuse_rows(const IndexDefinition& index, const Definition& copy, const Definition& original) {
  const auto covers = [&](const IndexDefinition::Part& old_part) {
    return std::ranges::any_of(index.parts, [&](const IndexDefinition::Part& part) {
      const ColumnDefinition* const column = copy.find(part.column);
      const ColumnDefinition* const was = column != nullptr ? original_of(*column, original) : nullptr;
      return was != nullptr && was == original.find(old_part.column) && part.prefix == old_part.prefix &&
             was->column.collation == column->column.collation;
    });
  };
  return index.unique && std::ranges::none_of(original.indexes, [&](const IndexDefinition& old) {
           return old.unique && std::ranges::all_of(old.parts, covers);
         });
}

}  // namespace

Definition create_table(const TableName& name, const Changes& changes, std::string_view database_collation,
                        const Context& context) {
  const Definition empty{
      .name = name, .engine = context.flavor.default_engine, .collation = std::string(database_collation)};
  return Alteration(empty, changes, context).run(false, database_collation).table;
}

Outcome alter_table(const Definition& before, const Changes& changes, bool ignores, std::string_view database_collation,
                    const Context& context) {
  return Alteration(before, changes, context).run(ignores, database_collation);
}

bool is_copy_name(std::string_view table) {
  return table.starts_with('_') && table.size() > 5 && (table.ends_with("_gho") || table.ends_with("_new"));
}

bool is_copy_of(const TableName& copy, const TableName& original) {
  constexpr std::size_t longest_name = 64;
  if (copy.db != original.db || !is_copy_name(copy.table)) return false;
  // The one tool puts more underscores in front until a name is free, and the other shortens a long one.
  const std::string_view stem = std::string_view(copy.table).substr(1, copy.table.size() - 5);
  if (copy.table.size() == longest_name && original.table.starts_with(stem)) return true;
  return stem.ends_with(original.table) && stem.find_first_not_of('_') >= stem.size() - original.table.size();
}

Outcome swap_in(const Definition& copy, const Definition& original) {
  Outcome outcome{.table = copy};
  outcome.table.name = original.name;
  outcome.table.is_faithful_copy = false;
  forget_lineage(outcome.table);
  if (!copy.is_faithful_copy) outcome.moves_rows = "a copy that is not known to have got every row";
  for (const ColumnDefinition& column : copy.columns) {
    const ColumnDefinition* const was = original_of(column, original);
    if (was == nullptr) {
      outcome.columns.push_back({.fill = column.fill, .is_rewritten = !column.fill});
      continue;
    }
    // The tools differ on a column that is dropped and added again, and an expression's text is not kept.
    const bool is_kept = !column.is_added && !column.generated && (was->auto_increment || !column.auto_increment) &&
                         keeps_values(was->column, column.column, false);
    outcome.columns.push_back({.source = was->column.name, .is_rewritten = !is_kept});
  }
  const auto is_stricter = [&](const IndexDefinition& index) { return may_refuse_rows(index, copy, original); };
  if (std::ranges::any_of(copy.indexes, is_stricter)) outcome.moves_rows = "a copy with a new unique index";
  if (!stores_rows(copy)) outcome.moves_rows = "a change of the engine";
  return outcome;
}

}  // namespace tailrace::mysql::ddl
