#include "sinks/keeping_sink.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/hash.h"
#include "core/text.h"
#include "core/units.h"
#include "tailrace/error.h"
#include "watermark/checkpoint_codec.h"

namespace tailrace {
namespace {

constexpr int pieces_format = 1;
constexpr std::string_view table_piece = "p:t:";
constexpr std::string_view note_piece = "p:n:";
constexpr std::string_view history_piece = "p:h:";

void compare_tables(const TableStates& before, const TableStates& after, PieceChanges& changes) {
  if (after.is_copy_of(before)) return;
  for (const TableStates::Entry& state : before.entries()) {
    if (!after.find(state->name)) changes[piece_name(table_piece, codec::encode(state->name))];
  }
  for (const TableStates::Entry& state : after.entries()) {
    if (before.find(state->name) != state)
      changes[piece_name(table_piece, codec::encode(state->name))] = codec::encode(*state);
  }
}

void compare_notes(std::string_view prefix, const Notes& before, const Notes& after, PieceChanges& changes) {
  if (after.is_copy_of(before)) return;
  for (const Notes::Entry& note : before.entries()) {
    if (!after.find(note->name)) changes[piece_name(prefix, note->name)];
  }
  for (const Notes::Entry& note : after.entries()) {
    if (before.find(note->name) != note)
      changes[piece_name(prefix, note->name)] = nlohmann::json::array({note->name, note->text}).dump();
  }
}

Checkpoint assemble(const Pieces& pieces, std::string_view head_text) {
  codec::Head head = codec::decode_head(head_text);
  Position& position = head.checkpoint.position;
  std::vector<TableState> tables;
  std::size_t notes = 0;
  for (const auto& [name, text] : pieces) {
    if (name.starts_with(table_piece)) tables.push_back(codec::decode_table(text));
    if (!name.starts_with(note_piece) && !name.starts_with(history_piece)) continue;
    const nlohmann::json note = nlohmann::json::parse(text);
    (name.starts_with(note_piece) ? position.notes : position.history).put(note.at(0), note.at(1));
    ++notes;
  }
  if (tables.size() != head.tables || notes != head.notes) throw std::invalid_argument("a piece is missing");
  position.tables = TableStates(std::move(tables));
  return std::move(head.checkpoint);
}

void require_known_format(const Pieces& pieces) {
  const auto head = pieces.find(KeepingSink::head_piece);
  if (head == pieces.end()) return;
  if (parse_number<int>(head->second.substr(0, head->second.find(' '))).value_or(0) > pieces_format) {
    throw Error(ErrorKind::unfit, "the position in its target has a newer format than this tailrace knows",
                {"run the later tailrace that wrote it"});
  }
}

// The head is the format's number, a space, and the checkpoint without its tables and notes.
std::optional<Checkpoint> checkpoint_in(const Pieces& pieces) {
  const auto head = pieces.find(KeepingSink::head_piece);
  if (head == pieces.end()) return std::nullopt;
  const std::string_view text = head->second;
  const std::size_t space = std::min(text.find(' '), text.size());
  require_known_format(pieces);
  try {
    return assemble(pieces, text.substr(space));
  } catch (const std::exception&) {
    throw Error(ErrorKind::data_loss, "the position in its target is damaged",
                {"restore the target from a backup, which the sink then goes on from",
                 "or retire the sink with `tailrace position drop`, empty its target, and run again"});
  }
}

}  // namespace

std::string piece_name(std::string_view prefix, std::string_view subject) {
  const Hash128 hash = hash128(subject);
  return fmt::format("{}{:016x}{:016x}", prefix, hash.high, hash.low);
}

std::optional<Checkpoint> KeepingSink::recall() { return taken_ ? kept_ : checkpoint_in(read_pieces()); }

void KeepingSink::take_over() {
  abandon();
  require_known_format(glance_at_pieces());  // Connecting would already stop the later tailrace.
  Pieces pieces = connect();
  kept_ = checkpoint_in(pieces);
  taken_ = std::move(pieces);
}

void KeepingSink::forget() {
  const Pieces pieces = read_pieces();
  if (pieces.empty()) return;
  require_known_format(pieces);
  PieceChanges changes;
  for (const auto& [name, text] : connect()) changes[name];
  commit_with(changes);
  abandon();
}

std::string KeepingSink::open(const Checkpoint& stored) {
  if (!taken_) take_over();
  if ((kept_ ? kept_->receipt : "") != stored.receipt)
    throw Error(ErrorKind::transient, "the position in its target has just moved");
  start(std::exchange(taken_, std::nullopt).value_or(Pieces()), stored.position);
  return stored.receipt;
}

std::string KeepingSink::commit(const Checkpoint& next) {
  if (!has_uncommitted()) return next.receipt;
  Checkpoint kept = next;
  kept.receipt = fmt::format("commit {:016x}", random64());
  kept.saved_ms = now_ms();
  const Position before = kept_ ? kept_->position : Position();
  PieceChanges changes{{head_piece, fmt::format("{} {}", pieces_format, codec::encode(kept))}};
  compare_tables(before.tables, kept.position.tables, changes);
  compare_notes(note_piece, before.notes, kept.position.notes, changes);
  compare_notes(history_piece, before.history, kept.position.history, changes);
  reach(kept.position);
  commit_with(changes);
  return kept_.emplace(std::move(kept)).receipt;
}

void KeepingSink::abandon() noexcept {
  taken_.reset();
  kept_.reset();
  disconnect();
}

}  // namespace tailrace
