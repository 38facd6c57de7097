#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/buffer.h"
#include "sql/mysql/session.h"
#include "strategies/log/mysql/log_reader.h"

namespace tailrace::mysql {

// Receives a binlog dump on a thread of its own, so the network overlaps with decoding, and waiting can have a
// deadline although the client library only blocks. Memory is bounded: a full buffer stops the receiving.
class Dump final : public EventInput {
 public:
  // `session` has started its dump.
  explicit Dump(std::unique_ptr<Session> session);
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump() override;

  // Gives the events that came before a failure, and then throws it.
  [[nodiscard]] std::optional<std::string_view> next(Deadline deadline) override;

 private:
  void receive();
  // Has the reader use a large event where it lies, and waits until it is done. False if it has left.
  [[nodiscard]] bool lend(std::string_view event);
  [[nodiscard]] bool refill(Deadline deadline);

  const std::unique_ptr<Session> session_;
  Buffer reading_;  // Events, each after its size.
  std::string_view unread_;
  std::string_view borrowed_;
  Deadline last_refill_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Buffer filling_;
  std::string_view lent_;    // It comes after those.
  std::size_t wake_at_ = 0;  // If not 0, the reader waits for this many bytes.
  bool closing_ = false;
  std::optional<Error> failure_;
  std::jthread thread_;
};

}  // namespace tailrace::mysql
