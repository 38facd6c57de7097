#include "strategies/log/mysql/dump.h"

#include <array>
#include <utility>

#include "core/text.h"
#include "core/thread.h"
#include "strategies/log/mysql/bytes.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t most_buffered = 1U << 20U;

// In a steady flow, waking the reader for each event would cost more than decoding it. So it waits for this much,
// but no longer than this after its last turn. An event after a pause goes through at once.
constexpr std::size_t worthwhile_bytes = 128U << 10U;
constexpr auto shortest_turn = std::chrono::microseconds(500);

// Error 1236 stands for everything that ends a dump.
Error classified(const ServerError& error) {
  constexpr unsigned dump_failed = 1236;
  constexpr unsigned same_server_id = 4052;
  const std::string_view message = error.what();
  if (error.code() == same_server_id || contains(message, "same server_")) {
    return {ErrorKind::transient, "another replica has taken this reader's server id"};
  }
  if (error.is_denial()) return {ErrorKind::unfit, error.what(), {"the account needs: GRANT REPLICATION SLAVE ON *.*"}};
  if (error.code() != dump_failed) return error;
  if (contains(message, "max_allowed_packet")) {
    return {ErrorKind::data_loss,
            std::string(message) + "; a server sends no event above 1GB, and an update holds its row twice"};
  }
  return {contains(message, "not open") ? ErrorKind::unfit : ErrorKind::data_loss, error.what()};
}

}  // namespace

Dump::Dump(std::unique_ptr<Session> session)
    : session_(std::move(session)), thread_(start_thread("tailrace-dump", [this] { receive(); })) {}

Dump::~Dump() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  session_->interrupt();
}

void Dump::receive() {
  std::optional<Error> failure;
  try {
    while (true) {
      const std::string_view event = session_->next_event();
      const auto size = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(event.size()));
      if (event.size() > most_buffered) {
        if (!lend(event)) return;
        continue;
      }
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return filling_.size() < most_buffered || closing_; });
      if (closing_) return;
      filling_.append({size.data(), size.size()});
      filling_.append(event);
      if (wake_at_ == 0 || filling_.size() < wake_at_) continue;
      wake_at_ = 0;
      lock.unlock();
      changed_.notify_all();
    }
  } catch (const ServerError& error) {
    failure = classified(error);
  } catch (...) {
    failure = Error::current();
  }
  const std::scoped_lock lock(mutex_);
  failure_ = std::move(failure);
  changed_.notify_all();
}

bool Dump::lend(std::string_view event) {
  std::unique_lock lock(mutex_);
  lent_ = event;
  changed_.notify_all();
  changed_.wait(lock, [&] { return lent_.empty() || closing_; });
  return !closing_;
}

bool Dump::refill(Deadline deadline) {
  reading_.clear();
  std::unique_lock lock(mutex_);
  if (!std::exchange(borrowed_, {}).empty()) {
    lent_ = {};
    changed_.notify_all();
  }
  const auto wait_for_bytes = [&](std::size_t bytes, Deadline until) {
    wake_at_ = bytes;
    if (Clock::now() < until)
      changed_.wait_until(lock, until, [&] { return filling_.size() >= bytes || !lent_.empty() || failure_; });
    wake_at_ = 0;
  };
  const Deadline next_turn = last_refill_ + shortest_turn;
  wait_for_bytes(worthwhile_bytes, std::min(deadline, next_turn));
  if (filling_.size() < worthwhile_bytes && deadline < next_turn && lent_.empty() && !failure_) return false;
  wait_for_bytes(1, deadline);
  if (filling_.size() == 0 && failure_) throw Error(*failure_);
  if (filling_.size() == 0) {
    borrowed_ = lent_;
    return !borrowed_.empty();
  }
  std::swap(reading_, filling_);
  lock.unlock();
  changed_.notify_all();
  unread_ = reading_.view();
  last_refill_ = Clock::now();
  return true;
}

std::optional<std::string_view> Dump::next(Deadline deadline) {
  if (unread_.empty() && !refill(deadline)) return std::nullopt;
  if (!borrowed_.empty()) return borrowed_;
  Bytes in(unread_);
  const std::string_view event = in.take(in.take<std::uint32_t>());
  unread_ = in.rest();
  return event;
}

}  // namespace tailrace::mysql
