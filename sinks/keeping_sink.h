#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/sink.h"

namespace tailrace {

// What a sink keeps in its target besides the data, by name. Names are at most 40 letters, digits and colons, and texts
// are UTF-8 without NUL. A checkpoint is many pieces, so that a commit writes only those that have changed.
using Pieces = std::map<std::string, std::string>;
// A piece without a text is removed.
using PieceChanges = std::map<std::string, std::optional<std::string>>;

// A name of a fixed length for what is called `subject`.
[[nodiscard]] std::string piece_name(std::string_view prefix, std::string_view subject);

// A sink whose target commits the checkpoint with the data.
class KeepingSink : public Sink {
 public:
  // Changes with every commit. The names of all the checkpoint's pieces start with "p:".
  static constexpr const char* head_piece = "p:head";

  [[nodiscard]] bool is_exactly_once() const override { return true; }
  [[nodiscard]] bool keeps_position() const final { return true; }
  [[nodiscard]] std::optional<Checkpoint> recall() final;
  void take_over() final;
  void forget() final;
  [[nodiscard]] std::string open(const Checkpoint& stored) final;
  [[nodiscard]] std::string commit(const Checkpoint& next) final;
  void abandon() noexcept final;

 protected:
  // Those that are committed, and none if the target has never seen this sink. Changes nothing, and makes nothing.
  [[nodiscard]] virtual Pieces read_pieces() = 0;
  // The same without waiting for a transaction that may hide the latest of them.
  [[nodiscard]] virtual Pieces glance_at_pieces() { return read_pieces(); }
  // Connects and makes what is missing. Sees to it that no earlier holder can commit, and then reads the pieces.
  [[nodiscard]] virtual Pieces connect() = 0;
  // After connect(), before the first write.
  virtual void start(const Pieces& /*pieces*/, const Position& /*position*/) {}
  // Without any, a commit leaves the target alone. Otherwise two pipelines that replicate towards each other would for
  // ever answer each other's commits.
  [[nodiscard]] virtual bool has_uncommitted() const = 0;
  // Comes before commit_with(), which is to end there.
  virtual void reach(const Position& /*position*/) {}
  // In one step with everything written since the last commit.
  virtual void commit_with(const PieceChanges& changes) = 0;
  // Takes back what has not been committed. Also called where there is no connection.
  virtual void disconnect() noexcept = 0;

 private:
  std::optional<Pieces> taken_;     // From take_over() until open().
  std::optional<Checkpoint> kept_;  // In the target, while it is ours.
};

}  // namespace tailrace
