#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/arena.h"
#include "core/position.h"
#include "core/units.h"
#include "strategies/log/mysql/compression.h"
#include "strategies/log/mysql/event.h"
#include "strategies/log/mysql/gtid_set.h"

namespace tailrace::mysql {

// A place in one server's log, in a form that is cheap to compare.
struct LogOffset {
  static constexpr std::uint64_t first_event = 4;

  std::uint64_t file = 0;  // The number that ends its name.
  std::uint64_t offset = 0;

  [[nodiscard]] static LogOffset of(std::string_view file_name, std::uint64_t offset);
  [[nodiscard]] static LogOffset of(const Mark& mark) { return of(mark.file, mark.offset); }

  friend auto operator<=>(const LogOffset&, const LogOffset&) = default;
};

// Where events' bytes come from.
class EventInput {
 public:
  virtual ~EventInput() = default;

  // One whole event, which lasts until the next call. Empty if none came by `deadline`.
  [[nodiscard]] virtual std::optional<std::string_view> next(Deadline deadline) = 0;
};

// Turns events into transactions, and keeps the mark behind them.
//
// Invariant: mark() is always between transactions, and moves past one only with its `end`.
// Every event is either understood or known to carry no change; anything else throws ErrorKind::data_loss.
class LogReader {
 public:
  struct Start {
    Mark mark;
    std::string server;        // The one that the events come from.
    bool checksummed = false;  // The events before the first format description are.
    // Set if the server has GTIDs, to those that no file's header may list. A mark without GTIDs then gains them at
    // the next file.
    std::optional<GtidSet> purged;
    bool from_file_start = false;  // The events start before the mark's offset, and those up to it are passed over.
  };

  enum class Step : std::uint8_t {
    none,   // The deadline passed.
    moved,  // Past an event between transactions.
    begin,
    statement,
    table_map,
    rows,
    rollback,  // What the transaction did to transactional tables was undone. Its end follows.
    // Each of these three is followed by the end, and xid() names the XA transaction.
    prepare,  // The transaction's changes count only if a later one commits them.
    commit_prepared,
    rollback_prepared,
    decided,  // See announce_decision().
    end,
  };

  LogReader(std::unique_ptr<EventInput> input, Start start);

  [[nodiscard]] Step next(Deadline deadline);

  // Has the current transaction give `decided` when all of it has been read, before its end moves the mark.
  void announce_decision() { announces_decision_ = true; }
  // Makes a statement, a table map or rows from earlier the current event, and returns its step.
  [[nodiscard]] Step present(const Event& event);

  // What the last step was about. They last until the next one.
  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] const QueryEvent& query() const { return query_; }

  [[nodiscard]] bool in_transaction() const { return state_ != State::between; }
  // Of the current transaction, or the last one.
  [[nodiscard]] const GtidEvent& transaction() const { return transaction_; }
  // As "x'6162',x'',1". MariaDB does not tell transactions apart by the last part, so there it is left out.
  [[nodiscard]] const std::string& xid() const { return xid_; }
  // Its GTID, or where it starts. Lasts until the next call.
  [[nodiscard]] std::string_view transaction_name();

  [[nodiscard]] Mark mark() const;
  [[nodiscard]] const std::string& server() const { return start_.server; }
  [[nodiscard]] const std::optional<GtidSet>& gtids() const { return gtids_; }
  // The end of the last event. After resuming by GTID it may lie before the mark's own offset for a while.
  [[nodiscard]] LogOffset cursor() const { return cursor_; }
  [[nodiscard]] std::uint64_t transactions_read() const { return transactions_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_; }

 private:
  enum class State : std::uint8_t {
    between,
    announced,  // After a GTID. A BEGIN or one statement follows.
    open,
    ending,     // After that one statement, or a rollback.
    abandoned,  // After the rollback of a transaction that a crash cut short.
  };

  [[nodiscard]] bool fetch(Deadline deadline);
  [[nodiscard]] Step interpret();
  [[nodiscard]] Step on_query();
  [[nodiscard]] Step on_xa(std::string_view words);
  void parse_query();
  [[nodiscard]] bool is_passed_over();
  [[nodiscard]] Step on_rotate();
  [[nodiscard]] Step begin(State state, GtidEvent transaction);
  [[nodiscard]] Step end();
  void require_open() const;
  [[nodiscard]] Step passed();
  void on_format_description();
  void advance();

  std::unique_ptr<EventInput> input_;
  Start start_;
  bool checksummed_;
  Payload payload_;
  bool in_payload_ = false;
  std::optional<Event> repeated_;  // To be interpreted once more.
  Event event_;
  QueryEvent query_;
  Arena inflated_;

  State state_ = State::between;
  GtidEvent transaction_;
  std::string xid_;
  bool announces_decision_ = false;
  std::string file_;
  std::int64_t file_created_ = 0;
  LogOffset cursor_;
  std::uint64_t boundary_ = 0;  // In the file.
  std::optional<GtidSet> gtids_;
  std::uint64_t transactions_ = 0;
  std::uint64_t bytes_ = 0;
  std::string name_;
  std::optional<GtidSource> named_source_;
  std::size_t source_name_size_ = 0;
};

}  // namespace tailrace::mysql
