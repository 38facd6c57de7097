#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/outbox.h"
#include "strategies/polling/entry.h"

namespace tailrace::polling {

// Where an outbox ends.
struct Head {
  std::string epoch;  // Random, and new if the outbox is ever made again. Empty before its first commit.
  Outbox::Point end;
  bool ends_round = true;
  std::vector<std::string> warnings;  // The poller's, for `status`.

  [[nodiscard]] static Head of(const std::map<std::string, std::string>& notes);
};

// A poller's side of its outbox: it gathers events, notes and changes to key indexes, and commits them as one.
// Used by one thread. After a failure, let go of it and of everything that was derived from it.
class Journal {
 public:
  // `on_commit` is told of each new end.
  Journal(Outbox& outbox, const MaskRules& masks, std::function<void(const Head&)> on_commit);

  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] EntryWriter& events() { return events_; }
  [[nodiscard]] RowMasks& masks() { return masks_; }

  [[nodiscard]] const std::map<std::string, std::string>& notes() const { return notes_; }
  // Empty if there is none.
  [[nodiscard]] std::string note(const std::string& name) const;
  // Empty erases. Unless it `is_urgent`, it waits for a commit that something else needs.
  void set_note(const std::string& name, std::string body, bool is_urgent = true);
  void set_warnings(std::vector<std::string> warnings);

  // These see what has yet to be committed.
  [[nodiscard]] std::vector<std::uint64_t> look_up(std::uint64_t index, std::span<const std::string> keys);
  // Asks for these keys at once, so that until the next commit looking them up costs no question.
  void read_ahead(std::uint64_t index, std::span<const std::string> keys);
  void put_key(std::uint64_t index, std::string key, std::optional<Outbox::Known> known);
  void clear_index(std::uint64_t index);
  // This one does not. It takes effect before the step's keys.
  void prune_index(std::uint64_t index, std::int64_t below);
  // Nor does this.
  [[nodiscard]] std::vector<std::string> walk(std::uint64_t index, const std::string& after, std::size_t limit) {
    return outbox_.walk(index, after, limit);
  }

  // `check` is given the tables whose rows are about to be committed, and may throw.
  void guard_rows(std::function<void(const std::set<TablePtr>&)> check) { guard_ = std::move(check); }

  // Enough has gathered to be worth a commit.
  [[nodiscard]] bool is_full() const;
  // Does nothing unless something urgent has gathered.
  void commit(bool ends_round = true);

 private:
  [[nodiscard]] std::vector<std::uint64_t> committed(std::uint64_t index, std::span<const std::string> keys);

  Outbox& outbox_;
  const std::function<void(const Head&)> on_commit_;
  std::function<void(const std::set<TablePtr>&)> guard_;
  std::map<std::string, std::string> notes_;
  Head head_;
  RowMasks masks_;
  EntryWriter events_{masks_};
  Outbox::Step step_;
  std::map<std::uint64_t, std::unordered_map<std::string, std::uint64_t>> ahead_;  // Hashes as they are committed.
  std::size_t keys_ = 0;
  bool is_urgent_ = false;
};

}  // namespace tailrace::polling
