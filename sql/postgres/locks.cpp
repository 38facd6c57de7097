// Advisory locks on PostgreSQL.
//
// A lock for each table would exhaust the server's lock table. So a process holds one that names its strategy, and
// one for each range of oids in which it captures every table. Others read them from pg_locks.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "sql/postgres/source.h"

namespace tailrace::postgres {
namespace {

// Keeps our keys away from the small numbers that applications use.
constexpr std::uint64_t key_mask = 0x7461'696C'7261'6365;
constexpr std::size_t most_ranges = 1000;

struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = 0;

  [[nodiscard]] std::int64_t key() const { return static_cast<std::int64_t>(((first << 32U) | last) ^ key_mask); }
  [[nodiscard]] static Range of(std::int64_t key) {
    const std::uint64_t bits = static_cast<std::uint64_t>(key) ^ key_mask;
    return {.first = bits >> 32U, .last = bits & 0xFFFF'FFFFU};
  }
};

// No table has an oid as low as these.
Range range_of_strategy(std::size_t strategy) { return {.first = 1 + strategy, .last = 1 + strategy}; }

// Past the limit, the closest are joined, and then speak for the tables between them too.
void limit(std::vector<Range>& ranges) {
  for (std::uint64_t gap = 16; ranges.size() > most_ranges; gap *= 2) {
    std::vector<Range> joined;
    std::size_t excess = ranges.size() - most_ranges;
    for (const Range& range : ranges) {
      if (joined.empty() || excess == 0 || range.first - joined.back().last > gap) {
        joined.push_back(range);
      } else {
        joined.back().last = range.last;
        --excess;
      }
    }
    ranges = std::move(joined);
  }
}

class Locks final : public sql::Locks {
 public:
  Locks(Source& source, const std::string& pipeline) : source_(source), session_(source.session()) {
    session_.query("SET application_name = " + quote_text("tailrace " + pipeline));
  }

  void hold(std::size_t strategy, std::span<const TableName> tables) override {
    const std::set<TableName> wanted(tables.begin(), tables.end());
    std::vector<Range> ranges;
    bool continues = false;
    for (const auto& [oid, name] : source_.all_tables()) {
      if (wanted.contains(name) && !continues) ranges.push_back({.first = static_cast<std::uint64_t>(oid)});
      continues = wanted.contains(name);
      if (continues) ranges.back().last = static_cast<std::uint64_t>(oid);
    }
    limit(ranges);
    std::set<std::int64_t> keys = {range_of_strategy(strategy).key()};
    for (const Range& range : ranges) keys.insert(range.key());
    call("pg_try_advisory_lock_shared", keys, held_);
    call("pg_advisory_unlock_shared", held_, keys);
    held_ = std::move(keys);
  }

  std::vector<sql::Rival> rivals(std::size_t strategy, std::span<const TableName> tables) override {
    struct Holder {
      std::string name;
      std::set<std::int64_t> keys;
    };
    std::map<std::string, Holder> holders;
    for (const auto& row : session_
                               .query("SELECT pid, application_name, classid::bigint << 32 | objid::bigint FROM "
                                      "pg_locks JOIN pg_stat_activity "
                                      "USING (pid) WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ShareLock' "
                                      "AND datname = current_database() AND starts_with(application_name, 'tailrace ')")
                               .rows) {
      holders[row[0]].name = fmt::format(R"(pipeline "{}" (process {} of the server))", row[1].substr(9), row[0]);
      holders[row[0]].keys.insert(sql::number_of(row[2]));
    }
    const std::set<TableName> wanted(tables.begin(), tables.end());
    std::map<std::int64_t, TableName> oids = source_.all_tables();
    std::erase_if(oids, [&](const auto& table) { return !wanted.contains(table.second); });
    std::vector<sql::Rival> found;
    for (std::size_t other = 0; other < sql::strategy_names.size(); ++other) {
      for (const auto& [pid, holder] : holders) {
        if (other == strategy || !holder.keys.contains(range_of_strategy(other).key())) continue;
        for (const std::int64_t key : holder.keys) {
          const Range range = Range::of(key);
          const auto table = oids.lower_bound(static_cast<std::int64_t>(range.first));
          if (table == oids.end() || std::cmp_greater(table->first, range.last)) continue;
          found.push_back({table->second, std::string(sql::strategy_names[other]), holder.name});
        }
      }
    }
    return found;
  }

  bool hold_alone(const std::string& name) override {
    return session_.value(fmt::format("SELECT pg_try_advisory_lock({})",
                                      Range{.last = sql::table_number({.table = name})}.key())) == "t";
  }

 private:
  void call(std::string_view function, const std::set<std::int64_t>& keys, const std::set<std::int64_t>& except) {
    std::vector<std::int64_t> rest;
    std::ranges::set_difference(keys, except, std::back_inserter(rest));
    if (rest.empty()) return;
    session_.query(fmt::format("SELECT {}(key) FROM unnest('{{{}}}'::bigint[]) key", function,
                               join_each(rest, ",", [](std::int64_t key) { return std::to_string(key); })));
  }

  Source& source_;
  Session& session_;
  std::set<std::int64_t> held_;
};

}  // namespace

std::unique_ptr<sql::Locks> Source::locks(const std::string& pipeline, bool /*to_hold*/) {
  return std::make_unique<Locks>(*this, pipeline);
}

}  // namespace tailrace::postgres
