#include "sinks/tables/catalog.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "sinks/router.h"
#include "tailrace/error.h"
#include "watermark/checkpoint_codec.h"

namespace tailrace::tables {
namespace {

constexpr std::string_view copy_prefix = "c:";
constexpr std::string_view member_prefix = "m:";
constexpr const char* making_piece = "making";

std::string member_piece(const TableName& source) { return piece_name(member_prefix, codec::encode(source)); }

TableName in_lower_case(const TableName& name) { return {.db = to_lower(name.db), .table = to_lower(name.table)}; }

Table table_at(const nlohmann::json& json, const char* key) { return *codec::decode_shape(json.at(key).dump()); }

}  // namespace

std::string copy_piece(const TableName& target) { return piece_name(copy_prefix, codec::encode(target)); }

std::optional<Member> Member::from_piece(std::string_view name, std::string_view text) {
  if (!name.starts_with(member_prefix)) return std::nullopt;
  const nlohmann::json json = nlohmann::json::parse(text);
  return Member{table_at(json, "source"), codec::decode_name(json.at("target").dump()), json.at("columns"),
                json.at("loading"), json.at("echo")};
}

Catalog::Catalog(const Pieces& pieces) {
  try {
    for (const auto& [name, text] : pieces) {
      if (std::optional<Member> member = Member::from_piece(name, text)) put(std::move(*member));
      if (name == making_piece) making_ = text;
      if (!name.starts_with(copy_prefix)) continue;
      const nlohmann::json json = nlohmann::json::parse(text);
      put(Copy{table_at(json, "layout"), json.at("merged"), json.at("aside")});
    }
    for (const auto& [name, member] : members_) static_cast<void>(binding(member, false));
  } catch (const std::exception&) {
    throw Error(ErrorKind::data_loss, "the account of its tables in its target is damaged",
                {"retire the sink with `tailrace position drop`, empty its target, and run again"});
  }
  changes_.clear();
}

const Copy* Catalog::copy(const TableName& target) const {
  const auto found = copies_.find(target);
  return found == copies_.end() ? nullptr : &found->second;
}

const Member* Catalog::member(const TableName& source) const {
  const auto found = members_.find(source);
  return found == members_.end() ? nullptr : &found->second;
}

std::vector<const Member*> Catalog::members_of(const TableName& target) const {
  std::vector<const Member*> all;
  if (const auto found = sources_.find(target); found != sources_.end()) {
    all.reserve(found->second.size());
    for (const TableName& source : found->second) all.push_back(&members_.at(source));
  }
  return all;
}

const TableName* Catalog::alike(const TableName& target) const {
  const auto found = by_lower_case_.find(in_lower_case(target));
  return found == by_lower_case_.end() || found->second == target ? nullptr : &found->second;
}

bool Catalog::has_aside(const TableName& target) const {
  return std::ranges::any_of(members_of(target), &Member::is_loading);
}

Binding Catalog::binding(const Member& member, bool aside) const {
  const Copy& copy = copies_.at(member.target);
  Binding binding{.slice = {aside ? aside_of(copy) : copy.layout, copy.is_merged ? origin_of(member.source.name) : ""},
                  .source = member.source};
  for (std::size_t i = 0; i < member.source.columns.size(); ++i) {
    if (binding.columns.emplace_back(index_of(copy.layout, member.columns.at(i))) == copy.layout.columns.size())
      throw Error(ErrorKind::bug, "a column has no place in its target");
  }
  return binding;
}

void Catalog::put(Copy copy) {
  const TableName name = copy.layout.name;
  changes_[copy_piece(name)] = nlohmann::json{
      {"layout", nlohmann::json::parse(codec::encode(copy.layout))},
      {"merged", copy.is_merged},
      {"aside", copy.aside}}.dump();
  by_lower_case_[in_lower_case(name)] = name;
  copies_[name] = std::move(copy);
}

void Catalog::put(Member member) {
  const TableName name = member.source.name;
  if (const Member* const earlier = this->member(name)) sources_[earlier->target].erase(name);
  changes_[member_piece(name)] = nlohmann::json{
      {"source", nlohmann::json::parse(codec::encode(member.source))},
      {"target", nlohmann::json::parse(codec::encode(member.target))},
      {"columns", member.columns},
      {"loading", member.is_loading},
      {"echo",
       member.has_echo_snapshot}}.dump();
  sources_[member.target].insert(name);
  members_[name] = std::move(member);
}

void Catalog::erase_copy(const TableName& target) {
  changes_[copy_piece(target)].reset();
  by_lower_case_.erase(in_lower_case(target));
  copies_.extract(target);
}

void Catalog::erase_member(const TableName& source) {
  const auto erased = members_.extract(source);
  if (!erased) return;
  changes_[member_piece(erased.key())].reset();
  sources_[erased.mapped().target].erase(erased.key());
}

PieceChanges Catalog::about_to_make(const TableName& target) {
  making_ = copy_piece(target);
  return {{making_piece, making_}};
}

PieceChanges Catalog::give_up_making() {
  making_.clear();
  return {{making_piece, std::nullopt}};
}

void Catalog::note_made() {
  making_.clear();
  changes_[making_piece] = std::nullopt;
}

PieceChanges Catalog::take_changes(const Member& member) {
  PieceChanges taken;
  taken.insert(changes_.extract(member_piece(member.source.name)));
  taken.insert(changes_.extract(copy_piece(member.target)));
  taken.insert(changes_.extract(making_piece));
  return taken;
}

Table aside_of(const Copy& copy) {
  Table aside = copy.layout;
  aside.name.table = copy.aside;
  return aside;
}

std::size_t index_of(const Table& table, std::string_view column) {
  return static_cast<std::size_t>(std::ranges::find(table.columns, column, &Column::name) - table.columns.begin());
}

}  // namespace tailrace::tables
