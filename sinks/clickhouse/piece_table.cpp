#include "sinks/clickhouse/piece_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.h"
#include "core/text.h"
#include "sinks/clickhouse/form.h"
#include "sinks/clickhouse/row_binary.h"
#include "tailrace/error.h"

namespace tailrace::clickhouse {
namespace {

constexpr const char* mark_piece = "holder";
// An earlier holder stops at its first commit, so it never gets this far.
constexpr std::uint64_t lead = 1U << 20U;

std::uint64_t number_in(std::string_view text) { return parse_number<std::uint64_t>(text).value_or(0); }

}  // namespace

PieceTable::PieceTable(Session& session, std::string db, SinkId id)
    : session_(session), table_{.db = std::move(db), .table = "_tailrace_positions"}, id_(std::move(id)) {}

bool PieceTable::exists() {
  return session_.value(fmt::format("SELECT count() FROM system.tables WHERE database = {} AND name = {}",
                                    quote_text(table_.db), quote_text(table_.table))) != "0";
}

std::string PieceTable::own_rows() const {
  return fmt::format("FROM {} FINAL WHERE pipeline = {} AND sink = {} AND NOT is_removed", quote_name(table_),
                     quote_text(id_.pipeline), quote_text(id_.sink));
}

Pieces PieceTable::read() {
  if (!exists()) return {};
  Session::Rows rows =
      session_.select(fmt::format("SELECT name, version, text {} AND NOT startsWith(name, 'j:')", own_rows()));
  const auto mark = std::ranges::find_if(rows, [](const auto& row) { return row.at(0) == mark_piece; });
  const std::uint64_t lowest = mark == rows.end() ? 0 : number_in(mark->at(1));
  Pieces pieces;
  for (std::vector<std::string>& row : rows) {
    if (row.at(0) != mark_piece && number_in(row.at(1)) >= lowest) pieces[row[0]] = std::move(row.at(2));
  }
  return pieces;
}

Pieces PieceTable::take_over() {
  if (!exists()) {
    session_.execute(fmt::format(
        "CREATE TABLE IF NOT EXISTS {} (pipeline String, sink String, name String, text String, version UInt64, "
        "is_removed UInt8) ENGINE = ReplacingMergeTree(version) ORDER BY (pipeline, sink, name) "
        "SETTINGS index_granularity = 128, {}",
        quote_name(table_), durable_settings));
  }
  Pieces pieces = read();
  const std::uint64_t highest = number_in(session_.value("SELECT max(version) FROM " + quote_name(table_)));
  // Two that take over at the same moment must differ.
  mark_ = next_version_ = highest + lead + (random64() % lead);
  PieceChanges again(pieces.begin(), pieces.end());
  again[mark_piece] = "";
  commit(again);
  return pieces;
}

void PieceTable::commit(const PieceChanges& changes) {
  if (changes.empty()) return;
  std::string rows;
  for (const auto& [name, text] : changes) {
    put_string(rows, id_.pipeline);
    put_string(rows, id_.sink);
    put_string(rows, name);
    put_string(rows, text.value_or(""));
    put_fixed(rows, next_version_, 8);
    put_fixed(rows, text ? 0 : 1, 1);
  }
  ++next_version_;
  session_.insert(
      fmt::format("INSERT INTO {} (pipeline, sink, name, text, version, is_removed) SETTINGS async_insert = "
                  "0, min_insert_block_size_rows = 1000000000, min_insert_block_size_bytes = 0 FORMAT RowBinary",
                  quote_name(table_)),
      rows);
  if (number_in(session_.value(fmt::format("SELECT version {} AND name = '{}'", own_rows(), mark_piece))) == mark_)
    return;
  throw Error(ErrorKind::unfit, fmt::format("another process has taken over its position in {}", table_.text()),
              {"run one tailrace for each sink, or give the other's pipeline or sink another name"});
}

std::string PieceTable::other_holder(const std::string& name) {
  return session_.value(
      fmt::format("SELECT concat(pipeline, '/', sink) FROM {} FINAL WHERE name = {} AND NOT is_removed AND (pipeline, "
                  "sink) != ({}, {}) LIMIT 1",
                  quote_name(table_), quote_text(name), quote_text(id_.pipeline), quote_text(id_.sink)));
}

std::optional<std::string> PieceTable::piece(const std::string& name) {
  const Session::Rows rows = session_.select(fmt::format("SELECT text {} AND name = {}", own_rows(), quote_text(name)));
  return rows.empty() ? std::nullopt : std::optional(rows.front().at(0));
}

}  // namespace tailrace::clickhouse
