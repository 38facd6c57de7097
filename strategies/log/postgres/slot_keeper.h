#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "strategies/log/postgres/server.h"

namespace tailrace::postgres {

// Shares a pipeline's one durable slot among its readers, and decides what the slot may forget. Thread-safe.
//
// Invariant: the floor never falls, the slot is never confirmed past it, and it passes a sink's durable mark only
// where the sink is loudly let go. So a mark below the floor is lost, and holds nothing back.
class SlotKeeper {
 public:
  // One reader's place. At most one has the durable slot; the others read temporary copies of it.
  class Seat {
   public:
    // Throws ErrorKind::data_loss if `from` is below the floor. `slot` is as the server has just described it.
    Seat(SlotKeeper& keeper, const std::string& cluster, const Slot& slot, Lsn from);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    // Takes the durable slot if no other reader has it. True if this call did.
    bool take_slot();
    [[nodiscard]] bool has_slot() const;
    // The server has handed the slot over, so no other process is using it.
    void confirm_ownership();
    [[nodiscard]] bool was_ever_owned() const;

    void move_to(Lsn lsn) { at_ = lsn; }
    // For the slot that this reader streams from.
    [[nodiscard]] Lsn confirmable() const;
    // Stops when the reader is let go, since its connection keeps the log too.
    [[nodiscard]] std::stop_source& dismissal() { return dismissal_; }

   private:
    friend class SlotKeeper;

    SlotKeeper& keeper_;
    std::atomic<Lsn> at_;
    std::stop_source dismissal_;
  };

  SlotKeeper(const Capture& capture, const Endpoint& endpoint, std::optional<std::uint64_t> max_backlog)
      : capture_(capture), endpoint_(endpoint), max_backlog_(max_backlog) {}
  SlotKeeper(const SlotKeeper&) = delete;
  SlotKeeper& operator=(const SlotKeeper&) = delete;
  ~SlotKeeper() { stop_watching(); }

  void acknowledge(const HeldMarks& held);
  // Brings the slot up to the floor, after the last reader has ended. A failure is only logged.
  void finish(const HeldMarks& held);

 private:
  // A sink's backlog since it went past the limit, or last shrank.
  struct Excess {
    Deadline since;
    std::uint64_t bytes = 0;
  };

  void watch();
  void stop_watching();
  void advance(WalServer& server, const std::stop_token& cancel);
  // These three need the lock.
  void raise_floor(const std::set<std::string>& without, Lsn otherwise);
  void limit_backlogs(Lsn end, bool is_final);
  [[nodiscard]] bool lets_go(const std::string& sink, Lsn at, std::uint64_t backlog, bool is_final);

  const Capture& capture_;
  const Endpoint& endpoint_;
  const std::optional<std::uint64_t> max_backlog_;

  mutable std::mutex mutex_;
  std::string cluster_;
  HeldMarks held_;
  std::map<std::string, Lsn> first_held_;
  Lsn floor_ = 0;
  std::list<Seat*> seats_;
  const void* holder_ = nullptr;  // A seat, or the keeper itself.
  bool was_owned_ = false;
  std::map<std::string, Excess> excesses_;
  std::set<std::string> warned_;
  std::stop_source done_;
  std::jthread watcher_;
};

}  // namespace tailrace::postgres
