#include "core/thread.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <mutex>

namespace tailrace {
namespace {

// A new thread inherits its creator's mask, so there is no moment at which it could take a signal.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

std::jthread start_thread(const char* name, std::function<void()> body) {
  const BlockedSignals blocked;
  return std::jthread([name, run = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    run();
  });
}

bool sleep_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace tailrace
