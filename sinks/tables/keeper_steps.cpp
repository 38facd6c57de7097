// What is done to the target's tables, and to the catalog, for each kind of event.
// A step may be skipped, having been made before, so the catalog is changed outside the steps.

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.h"
#include "core/log.h"
#include "sinks/tables/keeper.h"
#include "tailrace/error.h"

namespace tailrace::tables {
namespace {

// The same, with each column whose type changes dropped and added, and none filled.
Alteration without_conversions(Alteration alteration) {
  for (std::size_t i = 0; i < alteration.steps.size(); ++i) {
    std::optional<std::size_t>& was = alteration.steps[i].was;
    if (was && alteration.before.columns[*was].type != alteration.after.columns[i].type) was.reset();
    alteration.steps[i].fill = {};
  }
  return alteration;
}

bool converts_key(const Alteration& alteration) {
  const Alteration plain = without_conversions(alteration);
  return std::ranges::any_of(plain.after.key, [&](const KeyPart& part) { return !plain.steps[part.column].was; });
}

bool only_adds(const Alteration& alteration) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < alteration.steps.size(); ++i) {
    const std::optional<std::size_t> was = alteration.steps[i].was;
    if (!was) continue;
    const Column& before = alteration.before.columns[*was];
    const Column& after = alteration.after.columns[i];
    if (before.name == after.name && before.type == after.type) ++kept;
  }
  return kept == alteration.before.columns.size();
}

bool only_retypes(const Alteration& alteration) {
  for (std::size_t i = 0; i < alteration.steps.size(); ++i) {
    if (alteration.steps[i].was != i || alteration.before.columns[i].name != alteration.after.columns[i].name)
      return false;
  }
  return alteration.steps.size() == alteration.before.columns.size();
}

Alteration for_table(Alteration alteration, const std::string& table) {
  alteration.before.name.table = alteration.after.name.table = table;
  return alteration;
}

}  // namespace

void Keeper::describe(const Record& record) {
  const Table& shape = record.table();
  const Notice& notice = *record.notice;
  const Member* const former = notice.renamed_from != nullptr ? catalog_.member(*notice.renamed_from) : nullptr;
  if (const Member* const gone = notice.table_gone || former != nullptr ? catalog_.member(shape.name) : nullptr) {
    // A table that has only left the config is still there in the source, and so its copy stays.
    if (!settings_.capture.tables.matches(shape.name)) is_echo_ = true;
    remove(*gone, settings_.keeps_dropped && !is_echo_, record.origin->ts_ms);
  }
  if (notice.table_gone) return;
  if (former != nullptr) rename(*notice.renamed_from, shape.name);
  if (const Member* const member = catalog_.member(shape.name)) {
    reshape(*catalog_.copy(member->target), member, shape, notice.descents);
  } else {
    join(shape, true);
  }
}

// Leaves the route's target free for `source`, or merged and open to it.
void Keeper::vacate(const TableName& source, const Route& route) {
  const TableName* const alike = target_.ignores_case() ? catalog_.alike(route.target) : nullptr;
  const TableName name = alike != nullptr ? *alike : route.target;
  const Copy* const copy = catalog_.copy(name);
  if (copy == nullptr || (copy->is_merged && route.is_merged && alike == nullptr)) return;
  if (const std::vector<const Member*> members = catalog_.members_of(name); !members.empty())
    throw collision(members.front()->source.name, source, name.text());
  step(name, [&] {
    if (target_.signature(name).empty()) return;
    TableName away = name;
    for (int n = 1; !target_.signature(away).empty(); ++n) away.table = fmt::format("{}_dropped_{}", name.table, n);
    target_.rename(name, away);
    log::info("{}: the dropped table {} is kept as {}", settings_.id.text(), name.text(), away.text());
  });
  catalog_.erase_copy(name);
}

void Keeper::make(const Table& layout) {
  if (!is_from_journal_ && !target_.has_transactional_ddl()) target_.commit(catalog_.about_to_make(layout.name));
  try {
    target_.create(layout);
  } catch (const Error& error) {
    // The next table of that name may be one that the user has made instead.
    if (error.kind() != ErrorKind::transient && catalog_.is_making(layout.name))
      target_.commit(catalog_.give_up_making());
    throw;
  }
}

void Keeper::make_or_adopt(const Copy& copy, const TableName& source) {
  const Table& layout = copy.layout;
  bool is_there = !target_.signature(layout.name).empty();
  // The source's table may have been altered since.
  if (is_there && catalog_.is_making(layout.name) && !target_.has_rows({layout, ""})) {
    log::info("{}: the empty {}, which an interrupted run has made, is made anew", settings_.id.text(),
              layout.name.text());
    target_.drop(layout.name);
    is_there = false;
  }
  if (!is_there) {
    make(layout);
    return;
  }
  verify(layout, source);
  const std::string other = copy.is_merged ? "" : target_.other_holder(copy_piece(layout.name));
  if (other.empty()) return;
  log::warn("{}: the sink {} has also written to {}; if it still does, each replaces and deletes the other's rows",
            settings_.id.text(), other, layout.name.text());
}

void Keeper::join(const Table& shape, bool looks_for_rows) {
  const Route& route = route_of(shape.name);
  vacate(shape.name, route);
  if (const Copy* const copy = catalog_.copy(route.target)) {
    reshape(*copy, nullptr, shape, nullptr);
  } else {
    Copy made{bare_layout(route.target, route.is_merged), route.is_merged,
              fmt::format("_tailrace_aside_{:016x}", random64())};
    Reshaping first = reshaping(made, nullptr, shape, nullptr);
    made.layout = std::move(first.alteration.after);
    step(route.target, [&] { make_or_adopt(made, shape.name); });
    if (catalog_.is_making(route.target)) catalog_.note_made();
    catalog_.put(std::move(made));
    // PostgreSQL's log has a new table only from when it is published, so that gets a snapshot.
    const bool has_echo_snapshot = is_echo_ && looks_for_rows && settings_.source == Database::postgres;
    catalog_.put(Member{shape, route.target, std::move(first.columns), false, has_echo_snapshot});
    if (has_echo_snapshot) {
      log::warn(
          "{}: {} was made from {}, so the rows that it has by now are not sent back, even those written to it there",
          settings_.id.text(), shape.name.text(), route.target.text());
    }
  }
  if (!looks_for_rows || is_echo_ || !settings_.options.snapshot || rereads_.contains(shape.name) ||
      !target_.has_rows(catalog_.binding(*catalog_.member(shape.name), false).slice))
    return;
  const std::string cause = fmt::format("{} already has rows that this sink did not write", route.target.text());
  const std::string remedy = "to have them replaced by those of the source: " + reread_remedy(shape.name);
  if (shape.key.empty()) {
    throw Error(ErrorKind::unfit, fmt::format("{}, and {} has no key to match them by", cause, shape.name.text()),
                {remedy, R"(if they are the source's rows as they are now: give the sink snapshot = "never")"});
  }
  log::warn("{}: {}; those that the source lacks stay\n  {}", settings_.id.text(), cause, remedy);
}

void Keeper::reshape(const Copy& copy, const Member* member, const Table& shape, const Descent* descents) {
  const Reshaping plan = reshaping(copy, member, shape, descents);
  const TableName target = copy.layout.name;
  std::vector<std::string> tables = {target.table};
  if (catalog_.has_aside(target)) tables.push_back(copy.aside);
  for (const std::string& table : tables) {
    const Alteration alteration = for_table(plan.alteration, table);
    const TableName& name = alteration.after.name;
    const std::string origin = copy.is_merged ? origin_of(shape.name) : "";
    for (const Alteration& stage : plan.stages())
      step(name, [&] { alter(for_table(stage, table), target, shape.name); });
    if (plan.alters()) step(name, [&] { finish(alteration, shape.name); });
    for (const auto& fill : plan.fills)
      step(name, [&] { target_.fill({alteration.after, origin}, fill.first, fill.second); });
    if (!plan.alters() || alteration.after.key.empty()) continue;
    step(name, [&] {
      if (target_.add_key(alteration.after)) return;
      log::warn("{}: {} does without a key for now; where its rows lack the values for the new one: {}",
                settings_.id.text(), name.text(), reread_remedy(shape.name));
    });
  }
  const Member was = member != nullptr ? *member : Member();
  for (const Member* const other : plan.renamed.empty() ? std::vector<const Member*>() : catalog_.members_of(target)) {
    Member renamed = *other;
    for (std::string& column : renamed.columns) {
      if (const auto found = plan.renamed.find(column); found != plan.renamed.end()) column = found->second;
    }
    catalog_.put(std::move(renamed));
  }
  if (plan.alters()) catalog_.put(Copy{plan.alteration.after, copy.is_merged, copy.aside});
  catalog_.put(Member{shape, target, plan.columns, was.is_loading, was.has_echo_snapshot});
}

void Keeper::alter(const Alteration& alteration, const TableName& target, const TableName& source) {
  const TableName& name = alteration.before.name;
  // Someone may have made the same change in the target first.
  if (!target_.signature(name).empty() && !target_.misfit(alteration.before).empty() &&
      target_.misfit(alteration.after).empty())
    return;
  verify(alteration.before, source);
  if (const std::string other = only_adds(alteration) ? "" : target_.other_holder(copy_piece(name)); !other.empty()) {
    // Each value is checked against the type that the table has.
    if (only_retypes(alteration) && target_.has_transactions() && target_.misfit(alteration.after).empty()) {
      log::warn("{}: {} keeps its types, since the sink {} writes to it too", settings_.id.text(), name.text(), other);
      return;
    }
    throw Error(ErrorKind::sink,
                fmt::format("{} has changed in a way that would alter the rows that the sink {} has written to {}",
                            source.text(), other, name.text()),
                {"once every sink that feeds it has come to this change, make it in the target by hand, and run again",
                 "if that sink is retired: `tailrace position drop` it while it is in its config, or delete its rows "
                 "from the table of positions in the target"});
  }
  try {
    target_.alter(alteration);
    return;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::transient) throw;
    if (!rereads_.contains(source)) {
      throw Error(ErrorKind::sink,
                  fmt::format("{} cannot follow the change to {}: {}", name.text(), source.text(),
                              without_values(error.what(), alteration.after)),
                  {"mend that, or make the change in the target by hand, and run again: nothing is lost",
                   "if its values cannot be converted, have them read again: " + reread_remedy(source, target)});
    }
  }
  const bool is_merged = catalog_.copy(target)->is_merged;
  if (!is_merged && !converts_key(alteration)) {
    target_.alter(without_conversions(alteration));
    return;
  }
  for (const Member* const member : catalog_.members_of(target)) {
    const TableName& shard = member->source.name;
    if (rereads_.contains(shard)) target_.clear({alteration.before, is_merged ? origin_of(shard) : ""});
  }
  if (!target_.has_transactional_ddl()) target_.commit({});
  target_.alter(alteration);
}

void Keeper::finish(const Alteration& alteration, const TableName& source) {
  try {
    target_.finish(alteration);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::transient || !rereads_.contains(source)) throw;
  }
}

void Keeper::rename(const TableName& from, const TableName& to) {
  Member was = *catalog_.member(from);  // The catalog's own is about to go.
  const Copy copy = *catalog_.copy(was.target);
  const Route& route = route_of(to);
  Member now = was;
  now.source.name = to;
  if (rereads_.contains(was.source.name)) rereads_.insert(to);
  if (!copy.is_merged && !route.is_merged) {
    catalog_.erase_member(was.source.name);
    catalog_.erase_copy(was.target);
    Copy moved = copy;
    now.target = moved.layout.name = route.target;
    vacate(to, route);
    step(was.target, [&] {
      // Someone may have done it in the target first.
      const bool is_done = target_.signature(was.target).empty() && !target_.signature(now.target).empty();
      if (was.target != now.target && !is_done) target_.rename(was.target, now.target);
    });
    const TableName aside = aside_of(copy).name;
    if (was.is_loading && was.target.db != now.target.db)
      step(aside, [&] { target_.rename(aside, aside_of(moved).name); });
    catalog_.put(std::move(moved));
    catalog_.put(std::move(now));
    return;
  }
  // Into, within or out of a merged table, the rows are moved.
  join(now.source, false);
  const auto move_rows = [&](bool aside) {
    const Binding into = catalog_.binding(*catalog_.member(to), aside);
    step(into.slice.layout.name, [&] {
      target_.clear(into.slice);
      target_.copy_rows(catalog_.binding(*catalog_.member(was.source.name), aside), into);
    });
  };
  move_rows(false);
  if (was.is_loading) {
    now = *catalog_.member(to);
    make_aside(now);
    move_rows(true);
  }
  remove(*catalog_.member(was.source.name), false, 0);
}

void Keeper::remove(const Member& member, bool keeps_rows, std::int64_t ts_ms) {
  const TableName source = member.source.name;
  const TableName target = member.target;
  const Binding live = catalog_.binding(member, false);
  if (member.is_loading) stop_loading(member);
  catalog_.erase_member(source);
  if (live.slice.origin.empty()) {
    if (keeps_rows) return;
    // MySQL drops in two statements, so the second step ends what a kill has left of the first.
    for (int pass = 0; pass < 2; ++pass) step(target, [&] { target_.drop(target); });
    catalog_.erase_copy(target);
    return;
  }
  if (keeps_rows) {
    // Another shard may take its name.
    Binding kept = live;
    kept.slice.origin += " dropped " + format_time(ts_ms);
    step(target, [&] { target_.copy_rows(live, kept); });
  }
  step(target, [&] { target_.clear(live.slice); });
}

void Keeper::truncate(const Member& member) {
  static_cast<void>(binding_of(member.source.name));
  target_.clear(catalog_.binding(member, false).slice);
  if (member.is_loading) target_.clear(catalog_.binding(member, true).slice);
}

void Keeper::start_loading(const Member& member) {
  const Slice live = catalog_.binding(member, false).slice;
  verify(live.layout, member.source.name);
  // An empty table has nothing to show meanwhile.
  if (member.is_loading || target_.has_rows(live)) make_aside(member);
}

void Keeper::make_aside(Member member) {
  const Slice aside = catalog_.binding(member, true).slice;
  const auto is_another_loading = [&](const Member* it) {
    return it->is_loading && it->source.name != member.source.name;
  };
  if (std::ranges::any_of(catalog_.members_of(member.target), is_another_loading)) {
    if (member.is_loading) step(aside.layout.name, [&] { target_.clear(aside); });
  } else {
    step(aside.layout.name, [&] {
      if (!target_.signature(aside.layout.name).empty()) target_.drop(aside.layout.name);
    });
    step(aside.layout.name, [&] { target_.create_like(aside.layout, member.target); });
  }
  bound_.erase(member.source.name);
  member.is_loading = true;
  catalog_.put(std::move(member));
}

void Keeper::finish_loading(const Member& member) {
  const Binding live = catalog_.binding(member, false);
  const TableName aside = aside_of(*catalog_.copy(member.target)).name;
  step(aside, [&] {
    verify(live.slice.layout, member.source.name);
    target_.swap_in(aside, live);
  });
  stop_loading(member);
  const Table& layout = live.slice.layout;
  if (!layout.key.empty()) step(layout.name, [&] { static_cast<void>(target_.add_key(layout)); });
}

void Keeper::stop_loading(const Member& member) {
  const Slice aside = catalog_.binding(member, true).slice;
  const TableName target = member.target;
  bound_.erase(member.source.name);
  catalog_.put(Member{member.source, target, member.columns});
  step(aside.layout.name, [&] {
    if (catalog_.has_aside(target)) {
      target_.clear(aside);
      return;
    }
    target_.drop(aside.layout.name);
  });
}

}  // namespace tailrace::tables
