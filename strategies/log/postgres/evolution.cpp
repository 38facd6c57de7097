#include "strategies/log/postgres/evolution.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/text.h"
#include "strategies/log/postgres/numbering.h"

namespace tailrace::postgres {
namespace {

void suspect(Evolution& evolution, std::string doubt) {
  if (evolution.doubt.empty()) evolution.doubt = std::move(doubt);
}

bool is_rewritten(const Layout& told, const Layout& now) {
  return std::ranges::any_of(told.heaps, [&](const auto& heap) {
    const auto found = now.heaps.find(heap.first);
    return heap.second.file != 0 && found != now.heaps.end() && found->second.file != heap.second.file;
  });
}

// Some changes of type rewrite nothing and still change the spelling, such as from timestamp to timestamptz.
bool is_spelled_alike(const Column& a, const Column& b) {
  const auto family = [](std::string type) {
    if (const std::size_t open = type.find('('); open != std::string::npos) type.erase(open, type.find(')') + 1 - open);
    return type == "character varying" ? "text" : type;
  };
  return family(a.type) == family(b.type);
}

std::string altered_values(const Column& column) {
  return fmt::format(R"(an ALTER may have changed the values of "{}")", column.name);
}

// Sets the lineages and the doubts that follow from `evolution.next`.
class Comparison {
 public:
  Comparison(const Definition& told, const Sighting* now, const Evidence& evidence, Evolution& evolution)
      : told_(told),
        now_(now),
        evidence_(evidence),
        evolution_(evolution),
        next_(evolution.next),
        is_rewritten_(now == nullptr || is_rewritten(told.layout, now->layout)) {}

  void run() {
    carry_rules();
    evolution_.lineages.resize(next_.shape.columns.size());
    for (std::size_t i = 0; i < next_.shape.columns.size(); ++i) {
      const std::optional<std::size_t> old = place_of(told_, next_.layout.attributes[i].number);
      const std::string doubt = old ? compare(*old, i) : fill(i);
      const Column& column = next_.shape.columns[i];
      if (!evidence_.is_empty && !column.hidden && evidence_.rules.keeps(next_.shape.name, column))
        suspect(evolution_, doubt);
    }
  }

 private:
  void carry_rules() {
    const Attribute* vanished = nullptr;
    for (const Attribute& old : told_.layout.attributes) {
      const std::optional<std::size_t> place = place_of(next_, old.number);
      if (place) {
        next_.layout.attributes[*place].withheld_in = old.withheld_in;
        next_.layout.attributes[*place].withheld_as = old.withheld_as;
      } else if (!old.withheld_as.empty()) {
        vanished = &old;
      }
    }
    // A new column that the catalog cannot vouch for may be the withheld one under another name.
    for (Attribute& column : next_.layout.attributes) {
      if (vanished == nullptr || place_of(told_, column.number) || (now_ != nullptr && place_of(*now_, column.number)))
        continue;
      column.withheld_in = vanished->withheld_in;
      column.withheld_as = vanished->withheld_as;
    }
    follow_rules(next_, evidence_.rules);
  }

  std::string compare(std::size_t old, std::size_t place) {
    const Column& before = told_.shape.columns[old];
    const Column& after = next_.shape.columns[place];
    const Attribute& was = told_.layout.attributes[old];
    const Attribute& is = next_.layout.attributes[place];
    if (before.name != after.name) evolution_.lineages[place].renamed_from = before.name;
    const bool is_retyped = was.type != is.type || was.modifier != is.modifier;
    // A rewrite that has touched no column is a VACUUM FULL, a CLUSTER or a move.
    const bool is_recomputed = is_rewritten_ && (is_retyped || was.version != is.version);
    const bool has_new_expression = is.expression != 0 && is.expression != was.expression;
    return is_recomputed || has_new_expression || (is_retyped && !is_spelled_alike(before, after))
               ? altered_values(after)
               : "";
  }

  std::string fill(std::size_t place) {
    Column& column = next_.shape.columns[place];
    const Attribute& added = next_.layout.attributes[place];
    const std::optional<std::size_t> later = now_ != nullptr ? place_of(*now_, added.number) : std::nullopt;
    std::string unknown =
        fmt::format(R"(the values that its rows took for the new column "{}" are not known)", column.name);
    if (!later || added.expression != 0 || !is_spelled_alike(column, now_->shape.columns[*later])) return unknown;
    const auto found = now_->defaults.find(now_->shape.columns[*later].name);
    // A default that differs from row to row is written by a rewrite, and any rewrite forgets the constant ones.
    if (found == now_->defaults.end() && is_rewritten_) return unknown;
    Evolution::Lineage& lineage = evolution_.lineages[place];
    lineage.has_fill = true;
    if (found != now_->defaults.end()) lineage.fill = found->second;
    // A relation message does not tell the two apart.
    const auto namesake = std::ranges::find(told_.shape.columns, column.name, &Column::name);
    if (namesake == told_.shape.columns.end()) return {};
    const Attribute& other = told_.layout.attributes[static_cast<std::size_t>(namesake - told_.shape.columns.begin())];
    return place_of(next_, other.number) ? ""
                                         : fmt::format(R"(the column "{}" was dropped and added again)", column.name);
  }

  const Definition& told_;
  const Sighting* const now_;
  const Evidence& evidence_;
  Evolution& evolution_;
  Definition& next_;
  const bool is_rewritten_;
};

// Builds the table of a relation message. What the message does not say stays as it was told.
class Reconstruction {
 public:
  Reconstruction(const Definition& told, const pgoutput::Relation& relation, Xid xid, const Sighting* now,
                 const Evidence& evidence)
      : told_(told), relation_(relation), xid_(xid), now_(now), evidence_(evidence), next_(told) {}

  Definition run(const Numbering& numbering) {
    next_.shape.name.schema = relation_.schema;
    next_.shape.name.table = relation_.table;
    next_.shape.columns.clear();
    next_.layout.attributes.clear();
    std::size_t old = 0;
    const auto add_unlogged_before = [&](int limit) {
      for (; old < told_.shape.columns.size() && told_.layout.attributes[old].number < limit; ++old) {
        const Attribute& attribute = told_.layout.attributes[old];
        const Column& column = told_.shape.columns[old];
        const bool is_replaced =
            std::ranges::count(relation_.columns, column.name, &pgoutput::Relation::Column::name) > 0;
        if (attribute.is_logged || is_replaced || std::ranges::count(numbering.numbers, attribute.number) > 0) continue;
        next_.shape.columns.push_back(column);
        next_.layout.attributes.push_back(attribute);
      }
    };
    for (std::size_t i = 0; i < relation_.columns.size(); ++i) {
      add_unlogged_before(numbering.numbers[i]);
      add(relation_.columns[i], numbering.numbers[i]);
    }
    add_unlogged_before(std::numeric_limits<int>::max());
    choose_key();
    return std::move(next_);
  }

 private:
  void add(const pgoutput::Relation::Column& logged, int number) {
    const std::optional<std::size_t> old = place_of(told_, number);
    const std::optional<std::size_t> later = now_ != nullptr ? place_of(*now_, number) : std::nullopt;
    const auto has_type = [&](const Attribute& other) {
      return other.type == logged.type && other.modifier == logged.modifier;
    };
    Attribute attribute{.number = number};
    Column column;
    if (later) attribute = now_->layout.attributes[*later];
    // Ids are given out in about the order of commits. Where they mislead, the next look at the catalog makes it good.
    const bool is_as_now = later && !precedes(xid_, attribute.version);
    if (old && has_type(told_.layout.attributes[*old])) {
      column = told_.shape.columns[*old];
    } else {
      column = later && has_type(attribute) ? now_->shape.columns[*later]
                                            : evidence_.column_of_type(logged.type, logged.modifier);
    }
    if (old && !is_as_now) attribute = told_.layout.attributes[*old];
    // An empty table raises no doubt, so an ALTER that may come after its next rows has to remain news.
    if (evidence_.is_empty && later && !precedes(now_->layout.attributes[*later].version, xid_))
      attribute.version = old ? told_.layout.attributes[*old].version : 0;
    // NOT NULL is told late rather than early, since a sink may enforce it.
    column.nullable =
        (later && now_->shape.columns[*later].nullable) || (old ? told_.shape.columns[*old].nullable : !is_as_now);
    column.name = logged.name;
    attribute.type = logged.type;
    attribute.modifier = logged.modifier;
    attribute.is_logged = true;
    if (logged.identifies && !relation_.has_full_identity) identity_.push_back(number);
    next_.layout.last_number = std::max(next_.layout.last_number, number);
    next_.shape.columns.push_back(std::move(column));
    next_.layout.attributes.push_back(std::move(attribute));
  }

  static std::vector<int> key_numbers(const Definition& table) {
    std::vector<int> numbers;
    numbers.reserve(table.shape.key.size());
    for (const KeyPart& part : table.shape.key) numbers.push_back(table.layout.attributes[part.column].number);
    return numbers;
  }

  void choose_key() {
    const std::vector<int> old = key_numbers(told_);
    const std::vector<int> later = now_ != nullptr ? key_numbers(*now_) : old;
    std::vector<int> key = identity_;
    if (identity_.empty()) {
      // The message does not name a key. One that is gone now, or has been made anew since, may have been gone then,
      // and none is never wrong.
      const bool is_remade = now_ != nullptr && now_->layout.key != told_.layout.key && !precedes(now_->keyed_by, xid_);
      if (old == later && !is_remade &&
          std::ranges::all_of(old, [&](int number) { return place_of(next_, number).has_value(); }))
        key = old;
    } else if (std::ranges::is_permutation(identity_, old)) {
      key = old;
    } else if (std::ranges::is_permutation(identity_, later)) {
      key = later;
    }
    next_.shape.key.clear();
    for (const int number : key) {
      const std::size_t place = place_of(next_, number).value_or(0);
      next_.shape.key.push_back({.column = place});
      next_.shape.columns[place].nullable = false;
    }
    next_.shape.key_index = key.empty() ? "" : "key";
  }

  const Definition& told_;
  const pgoutput::Relation& relation_;
  const Xid xid_;
  const Sighting* const now_;
  const Evidence& evidence_;
  Definition next_;
  std::vector<int> identity_;
};

std::string change_of_partitions(const Layout& told, const Sighting& now, const Evidence& evidence) {
  constexpr const char* replaced = "a partition was truncated or rewritten";
  for (const auto& [oid, heap] : told.heaps) {
    const auto found = now.layout.heaps.find(oid);
    if (found == now.layout.heaps.end() || (heap.file != 0 && heap.link != found->second.link))
      return "a partition was detached or dropped";
    if (heap.file != 0 && heap.file != found->second.file) return replaced;
  }
  for (const auto& [oid, heap] : now.layout.heaps) {
    if (told.heaps.contains(oid) && told.heaps.at(oid).file != 0) continue;
    if (!now.born_as_partitions.contains(oid) && (told.heaps.contains(oid) || evidence.holds_rows(oid)))
      return "a partition was attached, and may have come with rows";
    // A table's first file has the table's own number. Only a partition that has had changes can have lost any.
    if (told.heaps.contains(oid) && heap.file != oid) return replaced;
  }
  return {};
}

std::string change_of_types(const Definition& told, const Definition& next, const ColumnRules& rules) {
  for (const std::string& part : told.layout.type_parts) {
    if (next.layout.type_parts.contains(part)) continue;
    const int number = parse_number<int>(split(part, ' ').at(1)).value_or(0);
    const std::optional<std::size_t> place = place_of(next, number);
    if (!place) continue;
    const Column& column = next.shape.columns[*place];
    if (!column.hidden && rules.keeps(next.shape.name, column))
      return fmt::format(R"(the type of "{}" was altered, which changes how its values read)", column.name);
  }
  return {};
}

}  // namespace

Evolution evolve(const Definition& told, const pgoutput::Relation& relation, Xid xid, const Sighting* now,
                 const Evidence& evidence) {
  const Numbering numbering = number_columns(told, relation, xid, now);
  Evolution evolution{.next = Reconstruction(told, relation, xid, now, evidence).run(numbering)};
  if (!numbering.is_certain && !evidence.is_empty)
    suspect(evolution, "its columns have changed in a way that cannot be followed");
  Comparison(told, now, evidence, evolution).run();
  for (std::size_t i = 0; i < evolution.lineages.size(); ++i) {
    const Evolution::Lineage& lineage = evolution.lineages[i];
    Definition& next = evolution.next;
    const bool is_key = std::ranges::count(next.shape.key, i, &KeyPart::column) > 0;
    if (!is_key && !lineage.fill && !place_of(told, next.layout.attributes[i].number))
      next.shape.columns[i].nullable = true;
    // From here on, a change to the type of a new column shows.
    if (now == nullptr || place_of(told, next.layout.attributes[i].number)) continue;
    for (const std::string& part : now->layout.type_parts) {
      if (split(part, ' ').at(1) == std::to_string(next.layout.attributes[i].number))
        next.layout.type_parts.insert(part);
    }
  }
  return evolution;
}

Evolution evolve(const Definition& told, const Sighting& now, const Evidence& evidence) {
  Evolution evolution{.next = static_cast<const Definition&>(now)};
  if (told.layout.membership != now.layout.membership)
    suspect(evolution, "it has been out of the publication, or the publication was altered");
  Comparison(told, &now, evidence, evolution).run();
  if (now.layout.is_partitioned) suspect(evolution, change_of_partitions(told.layout, now, evidence));
  suspect(evolution, change_of_types(told, evolution.next, evidence.rules));
  return evolution;
}

void explain_files(Layout& told, const Sighting& now, Xid xid, bool is_empty) {
  // The same transaction may have gone on to fill the table and to rewrite it, and a later ALTER would cover that up.
  const auto may_have_rewritten = [&](const Attribute& column) {
    if (column.version == xid) return true;
    const auto old = std::ranges::find(told.attributes, column.number, &Attribute::number);
    return !is_empty && (old == told.attributes.end() || old->version != column.version);
  };
  if (std::ranges::any_of(now.layout.attributes, may_have_rewritten)) return;
  for (const auto& [oid, heap] : now.layout.heaps) {
    const auto old = told.heaps.find(oid);
    const bool was_attached =
        now.born_as_partitions.contains(oid) || (old != told.heaps.end() && old->second.link == heap.link);
    if (was_attached && now.makers.at(oid).contains(xid)) told.heaps[oid] = heap;
  }
}

void follow_rules(Definition& table, const ColumnRules& rules) {
  for (std::size_t i = 0; i < table.shape.columns.size(); ++i) {
    Column& column = table.shape.columns[i];
    Attribute& attribute = table.layout.attributes[i];
    const bool is_kept = rules.keeps(table.shape.name, column);
    column.hidden = is_kept && !attribute.withheld_as.empty() &&
                    !rules.keeps(attribute.withheld_in, {.name = attribute.withheld_as});
    if (column.hidden) continue;
    attribute.withheld_in = is_kept ? TableName() : table.shape.name;
    attribute.withheld_as = is_kept ? "" : column.name;
  }
}

}  // namespace tailrace::postgres
