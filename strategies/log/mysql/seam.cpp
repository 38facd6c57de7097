// MariaDB names a snapshot's place in its log. MySQL does not, and a lock would hold up the application, or deadlock
// with it. So the snapshot is begun between two readings of the log's end, and is then asked about each of the few
// transactions in between: by the rows that they have added to the shadow table, or else by the rows that they changed.
//
// Invariant: a place is accepted only if the snapshot shows the captured tables exactly as they were there, and no DDL
// or XA transaction is near it. So the tables' shapes are the same all around, and what is logged before it has
// committed. Anything less is another try.

#include "strategies/log/seam.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/hash.h"
#include "core/packing.h"
#include "core/text.h"
#include "core/thread.h"
#include "strategies/log/mysql/hosts.h"
#include "strategies/log/mysql/locate.h"
#include "strategies/log/mysql/seam_window.h"

namespace tailrace::mysql {
namespace {

constexpr std::chrono::seconds seam_patience{2};
constexpr Duration pause_between_seams{20};
constexpr std::size_t most_witnesses = 200'000;

// Why a try has failed.
struct NoSeam : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The same for equal values, whichever path has read them. 0 stands for no row.
std::uint64_t digest_of(const Table& table, const Value* row) {
  std::uint64_t hash = 0;
  for (const Value& value : std::span(row, table.columns.size())) {
    if (value.is_absent()) throw NoSeam("the log has partial row images, and the tables are never at rest");
    const std::uint64_t seed = hash + (value.type() == Value::Type::null ? 1 : 2);
    hash = value.type() >= Value::Type::text ? hash64(value.as_string(), seed)
                                             : hash64(std::to_string(value.as_uint64()), seed);
  }
  return hash | 1U;
}

// The transactions that have been prepared and not ended, as far as the account can tell.
std::set<std::string> prepared_transactions(Session& session) {
  std::set<std::string> names;
  if (const std::optional<Result> recovered = session.try_query("XA RECOVER")) {
    for (const auto& row : recovered->rows) names.insert(join(row, " "));
    return names;
  }
  // MySQL 8 wants a privilege for that. Here an ordinary commit shows too, but only for a moment.
  const std::string status = session.try_query("SHOW ENGINE INNODB STATUS").value_or(Result()).field("Status");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("---TRANSACTION ") && contains(line, "(PREPARED)"))
      names.emplace(line.substr(0, line.find(',')));
  }
  return names;
}

// Its commit can be logged before it shows, and triggers that are younger than it have not seen its changes.
void await_prepared_transactions(Session& session) {
  const std::set<std::string> before = prepared_transactions(session);
  if (before.empty()) return;
  sleep_for(5 * pause_between_seams, {});
  const std::set<std::string> after = prepared_transactions(session);
  if (std::ranges::any_of(before, [&](const std::string& name) { return after.contains(name); }))
    throw NoSeam("an XA transaction is prepared, and has been neither committed nor rolled back");
}

// The rows that the window's transactions have changed, each with its states.
class RowWitnesses {
 public:
  void add(const Record& record, std::size_t transaction) {
    const Table& table = record.table();
    if (table.key.empty()) throw NoSeam(table.name.text() + " has no key, and is never at rest");
    Changed& changed = tables_.try_emplace(table.name, Changed{.table = table}).first->second;
    const auto note = [&](const Value* image, bool is_after) {
      if (++count_ > most_witnesses) throw NoSeam("large transactions are committing");
      const std::uint64_t digest = digest_of(table, image);
      const auto first = changed.rows.try_emplace(packed_key(table, image), States{{0, is_after ? 0 : digest}}).first;
      first->second[transaction + 1] = is_after ? digest : 0;
    };
    if (record.before != nullptr) note(record.before, false);
    if (record.after != nullptr) note(record.after, true);
  }

  // A number of the window's transactions after which every row was as `snapshot` shows it.
  [[nodiscard]] std::size_t seen_by(sql::Source& snapshot, std::size_t transactions) const {
    // Each row that was otherwise counts against a range of numbers. These are the changes in that count.
    std::vector<std::int64_t> objections(transactions + 2);
    for (const auto& [name, changed] : tables_) {
      std::map<std::string, std::uint64_t> shown = read(snapshot, changed);
      for (const auto& [key, states] : changed.rows) {
        for (auto state = states.begin(); state != states.end(); ++state) {
          if (state->second == shown[key]) continue;
          ++objections[state->first];
          --objections[std::next(state) == states.end() ? transactions + 1 : std::next(state)->first];
        }
      }
    }
    std::int64_t count = 0;
    for (std::size_t seen = 0; seen <= transactions; ++seen) {
      count += objections[seen];
      if (count == 0) return seen;
    }
    throw NoSeam("commits become visible in another order than they are logged");
  }

 private:
  using States = std::map<std::size_t, std::uint64_t>;  // By how many transactions had come.
  struct Changed {
    Table table;
    std::map<std::string, States> rows;
  };

  static std::map<std::string, std::uint64_t> read(sql::Source& snapshot, const Changed& changed) {
    Arena arena;
    std::vector<const Value*> wanted;
    wanted.reserve(changed.rows.size());
    for (const auto& [key, states] : changed.rows) wanted.push_back(row_of_key(changed.table, key, arena));
    std::map<std::string, std::uint64_t> digests;
    for (const Value* const row : snapshot.scan(changed.table)->read_like(wanted, arena))
      digests[packed_key(changed.table, row)] = digest_of(changed.table, row);
    return digests;
  }

  std::map<TableName, Changed> tables_;
  std::size_t count_ = 0;
};

class SeamTry {
 public:
  SeamTry(Strategy& log, BinlogServer& server, TableName shadow, sql::Source& source)
      : log_(log),
        server_(server),
        source_(source),
        shadow_(std::move(shadow)),
        start_(locate(server, "now")),
        window_(server, start_, shadow_) {}

  Position run() {
    await_prepared_transactions(server_.session());
    if (!window_.await_start(Clock::now() + seam_patience)) throw NoSeam("logged transactions take long to commit");
    source_.begin_snapshot();
    const Mark end = server_.end();
    const Mark after_all = window_.list_up_to(end);
    require_calm();
    Position position;
    try {
      position = read_changes(end);
    } catch (const Error&) {
      window_.look_up_to(server_.end());
      require_calm();
      throw;
    }
    window_.look_up_to(position.mark.value_or(end));
    require_calm();
    const std::size_t seen = count_seen();
    position.mark = seen < window_.transactions().size() ? window_.transactions()[seen].before : after_all;
    return position;
  }

 private:
  void require_calm() const {
    if (!window_.disturbance().empty()) throw NoSeam(window_.disturbance());
  }

  // Through an ordinary reader, whose position then has the shapes and the schema history.
  Position read_changes(const Mark& end) {
    std::map<std::string_view, std::size_t> numbers;
    for (const SeamWindow::Transaction& transaction : window_.transactions())
      numbers.emplace(transaction.name, numbers.size());
    const bool asks_rows = shadow_.table.empty() && !server_.session().is_mariadb();
    Position position = position_of_all_tables(log_, start_);
    const std::unique_ptr<ChangeSource> reader = log_.reader({});
    reader->open(position);
    Batch batch;
    do {
      batch.clear();
      if (reader->poll(batch, Clock::now() + pause_between_seams)) position = batch.end;
      for (const Record& record : batch.records) {
        const auto number = numbers.find(record.origin->tx);
        if (number == numbers.end()) continue;
        // What a foreign key does leaves no row to ask about, in the log or in the shadow table.
        if (record.op == Op::drift && !window_.transactions()[number->second].has_statements) continue;
        if (!record.is_row()) throw NoSeam("rows are being changed without row events");
        relevant_.insert(number->second);
        if (asks_rows) rows_.add(record, number->second);
      }
    } while (!position.at_boundary() || !reader->reached(end));
    if (!are_all_described(position.tables)) throw NoSeam("tables are being changed");
    return position;
  }

  [[nodiscard]] std::size_t count_seen() {
    const std::vector<SeamWindow::Transaction>& all = window_.transactions();
    if (server_.session().is_mariadb()) {
      const LogOffset place = mariadb_snapshot_offset(dynamic_cast<Session&>(source_.session()));
      return static_cast<std::size_t>(std::ranges::count_if(all, [&](const auto& one) { return one.end <= place; }));
    }
    if (shadow_.table.empty()) return rows_.seen_by(source_, all.size());
    std::size_t seen = 0;
    bool has_unseen = false;
    for (const std::size_t number : relevant_) {
      const std::vector<std::uint64_t>& ids = all[number].shadow_ids;
      if (ids.empty()) throw NoSeam("the log has changes without their rows in the shadow table");
      const std::string list = join_each(ids, ",", [](std::uint64_t id) { return std::to_string(id); });
      if (source_.session()
              .value(fmt::format("SELECT 1 FROM {} WHERE cdc_id IN ({})", quote_name(shadow_), list))
              .empty()) {
        has_unseen = true;
      } else if (has_unseen) {
        throw NoSeam("commits become visible in another order than they are logged");
      } else {
        seen = number + 1;
      }
    }
    return seen;
  }

  Strategy& log_;
  BinlogServer& server_;
  sql::Source& source_;
  const TableName shadow_;  // Without a name if there are no triggers.
  const Mark start_;
  SeamWindow window_;
  std::set<std::size_t> relevant_;  // The transactions that have changed captured tables.
  RowWitnesses rows_;
};

}  // namespace

Position begin_at_seam(Strategy& log, const Endpoint& endpoint, const std::string& shadow_prefix, sql::Source& source) {
  const std::unique_ptr<BinlogServer> server = connect_to_best(endpoint, std::nullopt, {});
  const TableName shadow{.db = endpoint.database, .table = shadow_prefix.empty() ? "" : shadow_prefix + "_changes"};
  constexpr std::string_view who = "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id)";
  if (source.session().value(who) != server->session().value(who))
    throw Error(ErrorKind::transient, "two connections reached different servers");
  for (const Deadline give_up = Clock::now() + seam_patience;; sleep_for(pause_between_seams, {})) {
    try {
      return SeamTry(log, *server, shadow, source).run();
    } catch (const NoSeam& reason) {
      if (Clock::now() >= give_up) {
        throw Error(ErrorKind::transient, fmt::format("there is no exact cut while {}", reason.what()),
                    {"run it again once that is over"});
      }
      source.end_snapshot();
    }
  }
}

}  // namespace tailrace::mysql
