#include "strategies/log/mysql/assembler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/hash.h"
#include "core/log.h"
#include "core/text.h"

namespace tailrace::mysql {
namespace {

// Ids change whenever the server reopens a table, so old ones are forgotten now and then.
constexpr std::size_t most_mappings = 20'000;

// MariaDB logs a sequence as a table of this shape.
bool is_sequence(const std::optional<std::vector<WireColumn>>& wire) {
  using enum WireType;
  constexpr std::array types = {int64, int64, int64, int64, int64, int64, int8, int64};
  return wire && std::ranges::equal(*wire, types, {}, &WireColumn::type);
}

// Where a table keeps its history, ending a row's period deletes it, and rows of the past are not rows at all.
std::optional<Op> op_of(const RowPlan::Image& before, const RowPlan::Image& after) {
  const bool was = before.values != nullptr && before.current;
  const bool is = after.values != nullptr && after.current;
  if (was) return is ? Op::update : Op::remove;
  return is ? std::optional(Op::insert) : std::nullopt;
}

// The images before and after. One that the change does not have is without values.
std::pair<RowPlan::Image, RowPlan::Image> take_row(Bytes& in, const RowsEvent& event, RowPlan& plan, Arena& arena) {
  const std::size_t left = in.rest().size();
  const RowPlan::Image first = plan.decode(in, event.present, arena);
  const RowPlan::Image second =
      event.change == RowsEvent::Change::update ? plan.decode(in, event.present_after, arena) : RowPlan::Image();
  if (in.rest().size() == left) damaged("a row event has rows without columns");
  return event.change == RowsEvent::Change::insert ? std::pair(second, first) : std::pair(first, second);
}

}  // namespace

Assembler::Assembler(const Capture& capture, Dialect& dialect, LogReader& reader, TableLedger& ledger,
                     SchemaTracker& schema, std::optional<Partial> resume)
    : capture_(capture),
      dialect_(dialect),
      reader_(reader),
      ledger_(ledger),
      schema_(schema),
      resume_(std::move(resume)) {}

void Assembler::begin(const Batch& batch) {
  ++transaction_;
  steps_ = repeated_steps_ = 0;
  first_record_ = batch.records.size();
  batches_ = 0;
  savepoints_.clear();
  sent_.clear();
  if (mappings_.size() > most_mappings) mappings_.clear();
  if (!resume_) return;
  if (resume_->tx != fmt::format("{} on {}", reader_.transaction_name(), reader_.server())) {
    throw Error(ErrorKind::data_loss, "the source changed in the middle of a transaction that was partly delivered",
                {"run again: it resumes before that transaction, and a file sink takes back its part"});
  }
  repeated_steps_ = resume_->steps;
  resume_.reset();
}

Partial Assembler::split(const Batch& batch) {
  const Projection* last = nullptr;
  for (const Record& record : std::span(batch.records).subspan(first_record_)) {
    if (record.is_row() && std::exchange(last, record.shown) != record.shown && record.table().transactional) {
      sent_[record.table().name] = batches_;
    }
  }
  ++batches_;
  first_record_ = 0;
  return {.tx = fmt::format("{} on {}", reader_.transaction_name(), reader_.server()),
          .steps = std::max(steps_, repeated_steps_)};
}

std::uint64_t Assembler::row_events(const TableName& name) const {
  const auto tally = tallies_.find(name);
  return tally == tallies_.end() ? 0 : tally->second.row_events;
}

TableLedger::Cause Assembler::cause(Batch& batch, std::string_view sql) {
  const std::string_view name = reader_.transaction_name();
  const std::uint64_t scope = hash64(capture_.pipeline, steps_ << 32U | reader_.event().timestamp);
  return {.batch = batch, .origin = Origin::of(name, scope, name, reader_.transaction().commit_ms), .sql = sql};
}

void Assembler::statement(Batch& batch) {
  ++steps_;
  const Statement parsed = dialect_.statement_of(reader_.query());
  if (parsed.kind == Statement::Kind::savepoint) {
    savepoints_.emplace_back(parsed.names.front(), Savepoint{.records = batch.records.size(), .batches = batches_});
  } else if (parsed.kind == Statement::Kind::rollback_to) {
    if (!is_repeat()) undo(batch, savepoint_named(parsed.names.front()));
  } else if (parsed.kind == Statement::Kind::xa_commit) {
    if (std::exchange(has_seen_xa_, true)) return;
    log::warn(
        "pipeline \"{}\": an XA transaction has committed that was prepared earlier; if that was before the "
        "pipeline first started, its changes are not delivered",
        capture_.pipeline);
  } else if (parsed.kind != Statement::Kind::other && !is_repeat()) {
    schema_.apply(parsed, cause(batch));
  }
}

Assembler::Savepoint Assembler::savepoint_named(const std::string& name) {
  const auto is_it = [&](const auto& entry) { return dialect_.is_same_savepoint(name, entry.first); };
  const auto found = std::ranges::find_if(savepoints_.rbegin(), savepoints_.rend(), is_it);
  // MySQL does not log a savepoint that comes before the transaction's first change.
  return found == savepoints_.rend() ? Savepoint{.records = first_record_} : found->second;
}

void Assembler::undo(Batch& batch, Savepoint savepoint) {
  for (const auto& [name, last_batch] : sent_) {
    if (last_batch >= savepoint.batches)
      ledger_.lose_track(name, "the log takes back rows that were already delivered");
  }
  const auto first =
      batch.records.begin() + static_cast<std::ptrdiff_t>(savepoint.batches == batches_ ? savepoint.records : 0);
  batch.records.erase(
      std::remove_if(first, batch.records.end(),
                     [](const Record& record) { return record.is_row() && record.table().transactional; }),
      batch.records.end());
}

void Assembler::table_map() {
  const TableMapEvent map = TableMapEvent::parse(reader_.event());
  Mapping& mapping = mappings_[map.table_id];
  if (mapping.body == reader_.event().body) return;
  mapping = {.body = std::string(reader_.event().body)};
  const TableName name = dialect_.fold(map.database, map.table);
  if (!schema_.captures(name)) return;
  mapping.wire = map.columns();
  if (dialect_.is_mariadb() && is_sequence(mapping.wire) && !ledger_.find(name)) return;
  const std::uint64_t seed = hash64(name.table, hash64(name.db, hash64(capture_.pipeline)));
  mapping.tally = &tallies_.try_emplace(name, Tally{.name = name, .seed = seed}).first->second;
}

void Assembler::rows(Batch& batch) {
  ++steps_;
  has_seen_xa_ |= reader_.transaction().is_xa;
  const RowsEvent event = RowsEvent::parse(reader_.event());
  const auto found = mappings_.find(event.table_id);
  if (found == mappings_.end()) {
    if (event.rows.empty()) return;  // It only marks a statement's end.
    damaged("a row event comes without its table map");
  }
  Mapping& mapping = found->second;
  if (mapping.tally == nullptr) return;
  Tally& tally = *mapping.tally;
  ++tally.row_events;
  if (reader_.transaction().is_xa) {
    throw Error(
        ErrorKind::data_loss,
        fmt::format("an XA transaction changes {}, and tailrace cannot tell whether it commits", tally.name.text()),
        {"the position stays before that point",
         "once it has ended, to copy the tables again: " + capture_.command("position", "reset"),
         "to go on without the table: remove it from the pipeline's `tables`"});
  }
  if (!ready(mapping, batch)) return;
  if (event.has_partial_json) {
    report(tally, "an update was logged with binlog_row_value_options = PARTIAL_JSON", batch);
  } else {
    decode(event, mapping, batch);
  }
}

std::uint64_t Assembler::ledger_version() {
  if (!seen_.is_copy_of(ledger_.states())) {
    seen_ = ledger_.states();
    ++versions_seen_;
  }
  return versions_seen_;
}

bool Assembler::ready(Mapping& mapping, Batch& batch) {
  const TableName& name = mapping.tally->name;
  if (!mapping.state || mapping.looked_up_in != ledger_version()) {
    mapping.state = ledger_.find(name);
    if (!mapping.state || !mapping.shape || mapping.state->shape != mapping.shape)
      mapping.state = schema_.meet(name, TableMapEvent::parse({.body = mapping.body}), cause(batch));
    mapping.looked_up_in = ledger_version();
  }
  if (!mapping.state || !TableLedger::flows(*mapping.state)) return false;
  if (mapping.shape == mapping.state->shape) return true;
  const Table& shape = *mapping.state->shape;
  mapping.plan = mapping.wire
                     ? RowPlan::compile(shape, ledger_.shown(*mapping.state), *mapping.wire, dialect_.spelling())
                     : nullptr;
  mapping.shape = mapping.state->shape;
  if (!mapping.plan) throw Error(ErrorKind::bug, "a table map that agrees with its table cannot be decoded");
  return true;
}

void Assembler::decode(const RowsEvent& event, Mapping& mapping, Batch& batch) {
  Tally& tally = *mapping.tally;
  RowPlan& plan = *mapping.plan;
  if (event.width != plan.width()) damaged("a row event does not have the columns of its table map");
  // An id is made of what a replica logs alike: the GTID, the statement's time, the table and the row's number.
  if (std::exchange(tally.transaction, transaction_) != transaction_) {
    tally.rows = 0;
    tally.first_timestamp = reader_.event().timestamp;
  }
  const std::string_view name = reader_.transaction_name();
  const std::uint64_t scope =
      (reader_.transaction().gtid ? tally.seed : hash64(reader_.server(), tally.seed)) + tally.first_timestamp;
  Record record{.shown = batch.hold(plan.shown()),
                .origin = batch.hold(Origin::of(name, scope, name, reader_.transaction().commit_ms))};

  const bool repeat = is_repeat();
  if (repeat && plan.shown()->table.transactional) sent_[tally.name] = batches_;
  const bool is_copying = mapping.state->phase > Phase::requested;
  bool incomplete = false;
  const Column* unknown_label = nullptr;
  for (Bytes in(event.compressed ? inflate(event.rows, batch.arena) : batch.arena.copy(event.rows)); !in.empty();) {
    const auto [before, after] = take_row(in, event, plan, batch.arena);
    const std::optional<Op> op = op_of(before, after);
    record.ordinal = tally.rows++;
    if (!op || repeat) continue;
    record.op = *op;
    record.before = op == Op::insert ? nullptr : before.values;
    record.after = op == Op::remove ? nullptr : after.values;
    batch.records.push_back(record);
    // An update may leave out what it does not change, unless a snapshot relies on it for the whole row.
    incomplete |= after.partial && (op == Op::insert || is_copying);
    if (before.unknown_label != nullptr) unknown_label = before.unknown_label;
    if (after.unknown_label != nullptr) unknown_label = after.unknown_label;
  }
  if (repeat) ++batches_;
  if (incomplete) report(tally, "a row was logged without all its columns (binlog_row_image is not FULL)", batch);
  if (unknown_label != nullptr) {
    report(tally,
           fmt::format(R"(column "{}" had a label that neither the catalog nor any row shows)", unknown_label->name),
           batch);
  }
}

void Assembler::report(Tally& tally, const std::string& reason, Batch& batch) {
  if (std::exchange(tally.reported_in, transaction_) == transaction_ || is_repeat()) return;
  ledger_.unlogged_change(tally.name, reason, cause(batch));
}

}  // namespace tailrace::mysql
