// A new replication slot exports the snapshot at which it starts. The slot here is a temporary one, made only for that.

#include "strategies/log/seam.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/hash.h"
#include "sql/postgres/session.h"

namespace tailrace::postgres {
namespace {

// Returns the snapshot's LSN.
std::string begin_at_new_slot(Endpoint endpoint, sql::Source& source) {
  endpoint.options["replication"] = "database";
  Session exporter(endpoint, {});
  try {
    const Result slot = exporter.query(fmt::format(
        "CREATE_REPLICATION_SLOT tailrace_seam_{:016x} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT", random64()));
    source.session().query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " +
                           quote_text(slot.field("snapshot_name")));
    return slot.field("consistent_point");
  } catch (const sql::Failure& failure) {
    if (!failure.is_about_a_lock()) throw;
    throw Error(ErrorKind::transient, "there is no exact cut while a transaction that has written stays open",
                {"let it end; pg_stat_activity and pg_prepared_xacts show which are open"});
  }
}

}  // namespace

Position begin_at_seam(Strategy& log, const Endpoint& endpoint, sql::Source& source) {
  const Mark mark = log.locate(begin_at_new_slot(endpoint, source), {});
  Position position = position_of_all_tables(log, mark);
  // A reader's first batch has the shapes, and the notes by which a later reader can tell what DDL has done since.
  const std::unique_ptr<ChangeSource> reader = log.reader({});
  reader->open(position);
  Batch batch;
  if (!reader->poll(batch, Clock::now())) return position;
  const auto notices = std::ranges::count_if(batch.records, [](const Record& record) { return !record.is_row(); });
  if (!are_all_described(batch.end.tables) || notices != std::ssize(position.tables.entries()))
    throw Error(ErrorKind::transient, "there is no exact cut while tables are being changed");
  position.tables = batch.end.tables;
  position.notes = batch.end.notes;
  return position;
}

}  // namespace tailrace::postgres
