#include "sinks/database/ledger.h"

#include <fmt/core.h>

#include "core/hash.h"
#include "core/text.h"

namespace tailrace::database {
namespace {

// Its text is the process, the connection and a count, so that every write changes the row and reaches the log.
constexpr const char* owner_piece = "owner";

TableName ledger_name(const Dialect& dialect) { return dialect.place({.table = ledger_table}); }

const std::string& this_process() {
  static const std::string name = std::to_string(random64());
  return name;
}

[[noreturn]] void give_way() {
  throw Error(ErrorKind::unfit, "another process has taken over this sink's position in its target",
              {"stop one of the two; if both are meant to run, give their pipelines or sinks different names"});
}

}  // namespace

Ledger::Ledger(Connection connection, const SinkId& id)
    : connection_(std::move(connection)), sink_(sql::quote_name(id.pipeline) + "." + sql::quote_name(id.sink)) {}

std::unique_ptr<Dialect> Ledger::open_aside() const { return connect_to(connection_); }

std::string Ledger::where(Dialect& dialect, const std::string& piece) const {
  return fmt::format("WHERE sink = {} AND piece {}", dialect.session().literal(sink_), piece);
}

Pieces Ledger::read() const {
  const std::unique_ptr<Dialect> dialect = open_aside();
  return dialect && dialect->shape_of(ledger_name(*dialect)) ? read(*dialect) : Pieces();
}

Pieces Ledger::read(Dialect& dialect) const {
  Pieces pieces;
  for (auto& row : dialect.session()
                       .query(fmt::format("SELECT piece, body FROM {} {}", dialect.quoted(ledger_name(dialect)),
                                          where(dialect, "NOT LIKE 'j:%'")))
                       .rows) {
    pieces.emplace(std::move(row[0]), std::move(row[1]));
  }
  pieces.erase(owner_piece);
  return pieces;
}

std::optional<std::string> Ledger::piece(const std::string& name) const {
  sql::Result found = dialect_->session().query(
      fmt::format("SELECT body FROM {} {}", table_, where(*dialect_, "= " + dialect_->session().literal(name))));
  return found.rows.empty() ? std::nullopt : std::optional(std::move(found.rows[0][0]));
}

std::string Ledger::other_holder(const std::string& piece) const {
  sql::Session& session = dialect_->session();
  return session.value(fmt::format("SELECT sink FROM {} WHERE sink <> {} AND piece = {}", table_,
                                   session.literal(sink_), session.literal(piece)));
}

std::string Ledger::next_owner_text() { return fmt::format("{} {} {}", this_process(), name_, ++transactions_); }

Pieces Ledger::take_over(int patience) {
  Connection connection = connection_;
  connection.may_create = true;
  connection.patience = patience;
  dialect_ = connect_to(connection);
  const TableName name = ledger_name(*dialect_);
  table_ = dialect_->quoted(name);
  if (!dialect_->shape_of(name)) dialect_->create_own_table(name);
  const std::string earlier = piece(owner_piece).value_or("");
  if (const std::vector<std::string_view> words = split(earlier, ' '); words.size() == 3) {
    if (!owner_.empty() && words[0] != this_process()) give_way();
    dialect_->end_connection(parse_number<std::uint64_t>(words[1]).value_or(0));
  }
  name_ = random64();
  dialect_->name_connection(name_);
  next_owner_ = next_owner_text();
  dialect_->begin();
  is_open_ = true;
  commit({{owner_piece, next_owner_}});
  return read(*dialect_);
}

void Ledger::disconnect() noexcept {
  dialect_.reset();
  is_open_ = false;
}

void Ledger::begin() {
  if (is_open_) return;
  dialect_->begin();
  is_open_ = true;
  next_owner_ = next_owner_text();
  const std::string claim = fmt::format("UPDATE {} SET body = '{}' {} AND body = '{}'", table_, next_owner_,
                                        where(*dialect_, "= 'owner'"), owner_);
  // Connecting again will tell whether another process has it, or the target has been replaced.
  if (dialect_->run({claim}) != 1)
    throw Error(ErrorKind::transient, "the sink's position in its target has been changed");
}

void Ledger::put(const PieceChanges& changes) {
  begin();
  sql::Session& session = dialect_->session();
  const std::string sink = session.literal(sink_);
  Statement rows;
  std::vector<std::string> removed;
  for (auto next = changes.begin(); next != changes.end();) {
    const auto& [name, text] = *next++;
    if (text) {
      rows << (rows.text.empty() ? "INSERT INTO " + table_ + " (sink, piece, body) VALUES " : ",")
           << fmt::format("({}, {}, {})", sink, session.literal(name), session.literal(*text));
    } else {
      removed.push_back(session.literal(name));
    }
    const bool is_last = next == changes.end();
    if (!rows.text.empty() && (is_last || dialect_->is_full(rows)))
      dialect_->run(std::exchange(rows, {}) << dialect_->on_conflict({"sink", "piece"}, {"body"}, ""));
    if (!removed.empty() && (is_last || removed.size() == 1000))
      session.query(fmt::format("DELETE FROM {} {}", table_,
                                where(*dialect_, "IN (" + join(std::exchange(removed, {}), ",") + ")")));
  }
}

void Ledger::commit(const PieceChanges& changes) {
  if (!changes.empty()) put(changes);
  if (!is_open_) return;
  dialect_->session().query("COMMIT");
  is_open_ = false;
  owner_ = next_owner_;
}

}  // namespace tailrace::database
