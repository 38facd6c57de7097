#include "strategies/log/mysql/lookout.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "strategies/log/mysql/server.h"

namespace tailrace::mysql {
namespace {

// Reads ahead on a second connection.
class ServerRoad final : public Lookout::Road {
 public:
  ServerRoad(BinlogServer& server, const LogReader& reader) : server_(server), reader_(reader) {}

  [[nodiscard]] LogOffset here() const override { return reader_.cursor(); }

  void search(const Found& found) override {
    const Mark end = server_.end();
    const Mark from = searched_ && LogOffset::of(*searched_) > here() ? *searched_ : reader_.mark();
    const bool is_at_end =
        from.server == end.server && LogOffset::of(from) >= LogOffset::of(end) && from.gtids == end.gtids;
    if (is_at_end || here() >= LogOffset::of(end)) return;
    const std::unique_ptr<LogReader> ahead = server_.read_from(from);
    while (ahead->in_transaction() || ahead->cursor() < LogOffset::of(end)) {
      if (ahead->next(Deadline::max()) == LogReader::Step::statement)
        found(server_.dialect().statement_of(ahead->query()), ahead->cursor());
    }
    searched_ = ahead->mark();
  }

  [[nodiscard]] bool has_taken_effect() override {
    if (server_.session().is_mariadb()) return true;  // Its catalog waits for each table's lock.
    if (reader_.in_transaction()) return false;
    constexpr int tries = 50;  // A busy server often has a commit under way.
    for (int i = 0; i < tries; ++i) {
      if (server_.shows(reader_.mark(), 0)) return true;
    }
    return false;
  }

 private:
  BinlogServer& server_;
  const LogReader& reader_;
  std::optional<Mark> searched_;
};

void settle(Catalog& catalog, const TableName& name) {
  try {
    catalog.settle(name);
  } catch (const ServerError& error) {
    if (!error.is_denial()) throw;
    throw Error(ErrorKind::unfit, fmt::format("{} matches `tables`, but the account may not read it", name.text()),
                {fmt::format("GRANT SELECT ON {} to the account, or narrow `tables`", quote_name(name))});
  }
}

}  // namespace

Lookout::Lookout(BinlogServer& server, const LogReader& reader)
    : Lookout(server.catalog(), std::make_unique<ServerRoad>(server, reader)) {}

Lookout::View Lookout::look_at(std::span<const TableName> names) {
  std::set<std::string> settled;
  if (names.size() > 1 && road_->has_taken_effect()) settled = catalog_.readable_databases(names);
  std::vector<TableName> wanted;
  for (const TableName& name : names) {
    if (sees_ddl(name)) continue;
    wanted.push_back(name);
    if (!settled.contains(name.db)) settle(catalog_, name);
  }
  if (wanted.empty()) return {};
  View view{.known = catalog_.define(wanted)};
  std::set<TableName> missing(wanted.begin(), wanted.end());
  for (const Definition& table : view.known) missing.erase(table.name);
  for (const TableName& name : missing) {
    if (settled.contains(name.db)) settle(catalog_, name);  // A damaged table must not pass for a dropped one.
  }
  search_ahead();
  std::erase_if(view.known, [&](const Definition& table) { return sees_ddl(table.name); });
  std::ranges::copy_if(missing, std::back_inserter(view.missing),
                       [&](const TableName& name) { return !sees_ddl(name); });
  return view;
}

void Lookout::search_ahead() {
  const auto is_passed = [&](const auto& entry) { return entry.second <= road_->here(); };
  for (auto* const last : {&last_ddl_, &last_index_change_, &last_alter_}) std::erase_if(*last, is_passed);
  std::erase_if(last_new_key_, is_passed);
  road_->search([&](const Statement& statement, LogOffset at) {
    for (const TableName& name : statement.reshaped()) last_ddl_[name] = at;
    if (!statement.changes.indexes.empty()) last_index_change_[statement.tables.front()] = at;
    for (const ddl::ForeignKey& key : statement.cascades) last_new_key_[{statement.tables.front(), key.parent}] = at;
    if (statement.kind == Statement::Kind::alter) last_alter_[statement.tables.front()] = at;
    if (statement.kind == Statement::Kind::alter_database) last_defaults_[statement.names.front()] = at;
  });
}

template <typename Key>
bool Lookout::is_ahead(const std::map<Key, LogOffset>& last, const Key& key) const {
  const auto found = last.find(key);
  return found != last.end() && found->second > road_->here();
}

bool Lookout::sees_ddl(const TableName& name) const {
  return is_ahead(last_ddl_, name) || is_ahead(last_ddl_, {.db = name.db});
}

bool Lookout::sees_index_change(const TableName& name) const { return is_ahead(last_index_change_, name); }

bool Lookout::sees_statement_on(const TableName& name) const { return sees_ddl(name) || is_ahead(last_alter_, name); }

bool Lookout::sees_new_key(const TableName& child, const TableName& parent) const {
  return is_ahead(last_new_key_, {child, parent});
}

bool Lookout::sees_new_defaults(const std::string& db) const {
  return sees_ddl({.db = db}) || is_ahead(last_defaults_, db);
}

}  // namespace tailrace::mysql
