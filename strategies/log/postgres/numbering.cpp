#include "strategies/log/postgres/numbering.h"

#include <algorithm>
#include <span>

namespace tailrace::postgres {
namespace {

// A column that the message may have.
struct Candidate {
  int number = 0;
  std::string_view told_as;  // Empty if it was added since.
  std::string_view now_as;   // Empty if it has been dropped.
  Xid version = 0;
  // It is there at both ends, or has been added and is still there. So no later column can be in a message without it.
  bool is_required = false;
};

std::vector<Candidate> candidates_of(const Definition& told, const Definition* now) {
  std::vector<Candidate> candidates;
  const auto add = [&](int number, std::optional<std::size_t> old) {
    const std::optional<std::size_t> later = now != nullptr ? place_of(*now, number) : std::nullopt;
    const bool was_logged = !old || told.layout.attributes[*old].is_logged;
    if (later ? !now->layout.attributes[*later].is_logged : !was_logged) return;
    Candidate& candidate = candidates.emplace_back(Candidate{.number = number, .is_required = later && was_logged});
    if (old) candidate.told_as = told.shape.columns[*old].name;
    if (!later) return;
    candidate.now_as = now->shape.columns[*later].name;
    candidate.version = now->layout.attributes[*later].version;
  };
  for (std::size_t i = 0; i < told.shape.columns.size(); ++i) add(told.layout.attributes[i].number, i);
  for (int number = told.layout.last_number + 1; now != nullptr && number <= now->layout.last_number; ++number)
    add(number, std::nullopt);
  return candidates;
}

// Whether a column that need not be in the message is the one named `name`, rather than one of `later`.
bool claims(const Candidate& candidate, std::string_view name, std::span<const Candidate> later, Xid xid) {
  const auto namesake = std::ranges::find(later, name, &Candidate::now_as);
  if (candidate.told_as.empty()) return namesake == later.end();
  if (candidate.told_as != name && candidate.now_as != name) return false;
  return namesake == later.end() || !namesake->told_as.empty() || precedes(xid, namesake->version);
}

std::optional<std::vector<int>> by_order(std::span<const Candidate> candidates, const pgoutput::Relation& relation,
                                         Xid xid) {
  const bool has_choice = !std::ranges::all_of(candidates, &Candidate::is_required);
  std::vector<int> numbers;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    if (numbers.size() == relation.columns.size()) {
      if (candidate.is_required && !candidate.told_as.empty()) return std::nullopt;
      continue;
    }
    const std::string_view name = relation.columns[numbers.size()].name;
    if (!candidate.is_required && !claims(candidate, name, candidates.subspan(i + 1), xid)) continue;
    // With no choice, the order alone decides, whatever names a column has had in between.
    if (candidate.is_required && has_choice && candidate.told_as != name && candidate.now_as != name)
      return std::nullopt;
    numbers.push_back(candidate.number);
  }
  return numbers.size() == relation.columns.size() ? std::optional(numbers) : std::nullopt;
}

std::vector<int> by_name(std::span<const Candidate> candidates, const pgoutput::Relation& relation) {
  std::vector<int> numbers;
  int unknown = std::min(0, candidates.empty() ? 0 : std::ranges::min(candidates, {}, &Candidate::number).number);
  for (const pgoutput::Relation::Column& column : relation.columns) {
    auto found = std::ranges::find(candidates, std::string_view(column.name), &Candidate::told_as);
    if (found == candidates.end())
      found = std::ranges::find(candidates, std::string_view(column.name), &Candidate::now_as);
    const bool is_free = found != candidates.end() && std::ranges::count(numbers, found->number) == 0;
    numbers.push_back(is_free ? found->number : --unknown);
  }
  return numbers;
}

}  // namespace

Numbering number_columns(const Definition& told, const pgoutput::Relation& relation, Xid xid, const Definition* now) {
  const std::vector<Candidate> candidates = candidates_of(told, now);
  if (std::optional<std::vector<int>> numbers = by_order(candidates, relation, xid))
    return {.numbers = std::move(*numbers)};
  return {.numbers = by_name(candidates, relation), .is_certain = false};
}

std::optional<std::size_t> place_of(const Definition& table, int number) {
  const std::vector<Attribute>& attributes = table.layout.attributes;
  const auto found = std::ranges::find(attributes, number, &Attribute::number);
  return found == attributes.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - attributes.begin()));
}

}  // namespace tailrace::postgres
