#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "sql/source.h"
#include "strategies/polling/journal.h"
#include "strategies/polling/table_watch.h"
#include "strategies/trigger/hashed_values.h"
#include "strategies/trigger/installer.h"

namespace tailrace::trigger {

inline constexpr std::string_view without_triggers = "it has been without its triggers";

// Turns shadow rows into the outbox's events. Used by one thread.
//
// Invariant: a row is decoded with the columns that its trigger was made for. A table's `ddl` goes before the first
// row of its new triggers, or else at the end of a round that began after they were made. An unlogged change, whose
// place among the rows is not known, goes before all that still wait, so that no `before` can surprise a sink.
class Translator {
 public:
  // `shadow` makes the decoders.
  Translator(polling::Journal& journal, polling::TableWatch& watch, sql::Shadow& shadow, const MaskRules& masks,
             bool needs_whole_rows)
      : journal_(journal), watch_(watch), shadow_(shadow), hashed_(masks), needs_whole_rows_(needs_whole_rows) {}

  // After a look: how the triggers of a table stand, or null for one that is gone.
  void update(polling::Watched& table, const Standing* standing);
  // Changes to the table may have been missed.
  void note_gap(polling::Watched& table, const std::string& reason);

  // Of its triggers, when they were last found sound. 0 while a gap is being dealt with, which may have brought new
  // ones.
  [[nodiscard]] unsigned generation_of(polling::Watched& table) {
    const Track& track = track_of(table);
    return track.has_told_gap ? 0 : track.generation;
  }

  // The piece shows that a table may have changed since the last look.
  [[nodiscard]] bool is_surprised_by(const sql::ShadowPiece& piece, Arena& arena);
  // Begins the rows of a snapshot. If it returns true, all of them are to be previewed before any is translated.
  [[nodiscard]] bool begin_round();
  void preview(const sql::ShadowPiece& piece, Arena& arena);
  void translate(const sql::ShadowPiece& piece, sql::Source& snapshot, Arena& arena);

  // There is something to tell even without rows.
  [[nodiscard]] bool has_news() const { return has_news_; }
  // Ends a round, in which every row that `snapshot` sees has been translated.
  void conclude(sql::Source& snapshot);

 private:
  struct Track {
    polling::Watched* table = nullptr;

    // These are stored.
    bool is_new = true;        // No round has ended since it was adopted, so no sink has anything to lose.
    std::uint64_t layout = 0;  // That of `told`.
    std::uint64_t prior_layout = 0;
    std::optional<polling::Sighting> prior;
    // For inserts, updates and deletes, the newest generation seen. While triggers are being replaced the new one
    // fires first, so from then on the older one's rows are twins.
    std::array<unsigned, 3> generations{};
    unsigned generation = 0;  // Of the triggers when they were last found sound, and their identity.
    std::string identity;
    std::vector<std::string> unique_rules;  // That the triggers of `layout` know.
    bool has_doubts = false;

    bool has_told_gap = false;  // Since the last round that has ended with its triggers sound.
    bool lacks_unique_rule = false;
    std::uint64_t seen_layout = 0;
    bool is_previewed = false;         // In this round, for its hashed columns.
    std::uint64_t read_ahead_for = 0;  // The piece whose keys have been looked up, under the columns that are told.
    sql::ImageDecoder decoder;
    sql::ImageDecoder prior_decoder;
  };

  [[nodiscard]] Track& track_of(polling::Watched& table);
  void save(const Track& track);
  [[nodiscard]] static bool is_settled(const Track& track);
  void miss(Track& track, const std::string& reason);
  void settle(Track& track, sql::Source& snapshot);
  // Empty unless the row is a change with the columns that have been told.
  [[nodiscard]] std::optional<HashedValues::Change> change_of(Track& track, const sql::ShadowRow& row,
                                                              std::uint64_t number, Arena& arena);
  void fetch_hashed(const sql::ShadowPiece& piece, sql::Source& snapshot, Arena& arena);
  // `rest` is what its piece has from this row on.
  void translate_first(std::span<const sql::ShadowRow> rest, sql::Source& snapshot, Arena& arena);
  void read_doubts_ahead(Track& track, std::span<const sql::ShadowRow> rows);
  [[nodiscard]] bool is_twin(Track& track, const sql::ShadowRow& row);
  [[nodiscard]] const Value* decode(Track& track, std::uint64_t layout, std::string_view image, Arena& arena);
  [[nodiscard]] bool breaks_chain(const Track& track, const sql::ShadowRow& row, const Value* before,
                                  const Value* after);
  void add_change(Track& track, const sql::ShadowRow& row, const Value* before, const Value* after, Arena& arena);

  polling::Journal& journal_;
  polling::TableWatch& watch_;
  sql::Shadow& shadow_;
  HashedValues hashed_;
  const bool needs_whole_rows_;
  std::uint64_t previewed_ = 0;  // Rows of this round.
  std::uint64_t translated_ = 0;
  std::uint64_t pieces_ = 0;
  std::map<std::uint64_t, Track> tracks_;  // By the table's number.
  bool has_news_ = true;
  std::unordered_map<std::uint64_t, std::uint64_t> recent_;  // By transaction and key, the hash of the row it has left.
  // By transaction and table: those that have rows in `recent_`, and those of which it has had to forget some.
  std::unordered_set<std::uint64_t> recent_transactions_;
  std::unordered_set<std::uint64_t> forgotten_;
};

}  // namespace tailrace::trigger
