#include "strategies/log/mysql/seam_window.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/text.h"
#include "strategies/log/mysql/bytes.h"

namespace tailrace::mysql {
namespace {

constexpr Duration wait_for_commits{2};
constexpr std::size_t most_shadow_ids = 100;

// It may take a statement for DDL that is none, which costs only another try.
bool may_be_ddl(std::string_view sql) {
  std::string words = to_lower(sql);
  std::ranges::replace_if(words, [](char c) { return (c < 'a' || c > 'z') && c != '_'; }, ' ');
  constexpr std::array<std::string_view, 5> verbs = {"alter", "create", "drop", "rename", "truncate"};
  return std::ranges::any_of(split(words, ' '),
                             [&](std::string_view word) { return std::ranges::find(verbs, word) != verbs.end(); });
}

}  // namespace

SeamWindow::SeamWindow(BinlogServer& server, const Mark& start, TableName shadow)
    : server_(server), start_(start), shadow_(std::move(shadow)), reader_(server.read_from(start)) {}

bool SeamWindow::await_start(Deadline give_up) {
  while (!server_.shows(start_, reader_->transactions_read())) {
    if (Clock::now() >= give_up) return false;
    for (const Deadline until = Clock::now() + wait_for_commits; Clock::now() < until;) step(until, true);
  }
  return true;
}

Mark SeamWindow::list_up_to(const Mark& end) {
  while (reader_->in_transaction() || reader_->cursor() < LogOffset::of(end)) step(Deadline::max(), true);
  return reader_->mark();
}

void SeamWindow::look_up_to(const Mark& end) {
  while (reader_->in_transaction() || reader_->cursor() < LogOffset::of(end)) step(Deadline::max(), false);
}

void SeamWindow::step(Deadline deadline, bool lists) {
  const LogReader::Step step = reader_->next(deadline);
  if (step == LogReader::Step::statement && may_be_ddl(reader_->query().sql)) disturbance_ = "DDL is being run";
  if (step == LogReader::Step::prepare || step == LogReader::Step::commit_prepared)
    disturbance_ = "XA transactions are under way";
  if (!lists) return;
  if (step == LogReader::Step::begin) {
    transactions_.push_back({.name = std::string(reader_->transaction_name()), .before = reader_->mark()});
    shadow_map_.reset();
  } else if (step == LogReader::Step::statement) {
    transactions_.back().has_statements = true;
  } else if (step == LogReader::Step::table_map) {
    const TableMapEvent map = TableMapEvent::parse(reader_->event());
    if (map.table == shadow_.table && equal_ignoring_case(map.database, shadow_.db)) shadow_map_ = map.table_id;
  } else if (step == LogReader::Step::rows && shadow_map_) {
    note_shadow_row();
  } else if (step == LogReader::Step::end) {
    transactions_.back().end = reader_->cursor();
  }
}

// The id is the first column, and so follows the first row's bits for NULL.
void SeamWindow::note_shadow_row() {
  const RowsEvent rows = RowsEvent::parse(reader_->event());
  std::vector<std::uint64_t>& ids = transactions_.back().shadow_ids;
  if (rows.table_id != shadow_map_ || rows.change != RowsEvent::Change::insert || rows.compressed ||
      !bit_at(rows.present, 0) || ids.size() >= most_shadow_ids)
    return;
  std::size_t present = 0;
  for (std::size_t column = 0; column < rows.width; ++column) present += bit_at(rows.present, column) ? 1U : 0U;
  Bytes in(rows.rows);
  in.take((present + 7) / 8);
  ids.push_back(in.take<std::uint64_t>());
}

}  // namespace tailrace::mysql
