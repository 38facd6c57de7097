#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "strategies/log/postgres/slot_keeper.h"
#include "strategies/log/postgres/wal_stream.h"

namespace tailrace::postgres {

// One reader's way through the log: by the pipeline's slot if no other reader has it, and else by a copy.
class SlotReader {
 public:
  // Throws ErrorKind::data_loss if the server no longer has all that follows the mark.
  SlotReader(WalServer& server, const Endpoint& endpoint, SlotKeeper& keeper, const Mark& mark,
             const std::stop_token& cancel);

  // Where the next transaction begins, on the server's present timeline.
  [[nodiscard]] const Mark& mark() const { return mark_; }
  // Every transaction before `lsn` has been read, and none after it commits before that time.
  void move_to(Lsn lsn, std::int64_t time_ms);

  // Empty if nothing has come by the deadline. It lasts until the next call.
  [[nodiscard]] std::optional<pgoutput::Frame> next(Deadline deadline);
  // Between two transactions: leaves a copy for the slot itself once that is free, since only its reader moves it on.
  void prefer_the_slot();

 private:
  void connect();
  [[nodiscard]] std::unique_ptr<WalStream> open_stream();
  [[noreturn]] void explain(const Error& error);

  WalServer& server_;
  const Endpoint& endpoint_;
  Mark mark_;
  SlotKeeper::Seat seat_;
  const std::stop_callback<std::function<void()>> on_cancel_;
  std::unique_ptr<WalStream> stream_;
};

}  // namespace tailrace::postgres
