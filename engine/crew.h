#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "engine/job.h"

namespace tailrace {

// The pipelines of one run, each on a thread. It keeps them in step with the config, and in a cluster with what this
// node is given. Thread-safe.
class Crew {
 public:
  struct Orders {
    const std::map<SinkId, Engine::Callback>& callbacks;
    RunMode mode;
    bool install = false;
    std::optional<Duration> patience_with_store;
    ProgressHandler on_progress;
    std::optional<Duration> timeout;
  };

  // Each config must outlive it.
  Crew(const Settings& settings, Orders orders);

  // Until the stop, or outside a cluster until every pipeline has ended. Throws the first failure that still stands.
  // True if all have finished.
  bool run();

  void follow(const Settings& settings);
  void note_refusal(const Error& error);
  [[nodiscard]] bool installs() const { return orders_.install; }

  [[nodiscard]] server::Overview overview();

 private:
  struct Post {
    const PipelineSettings* pipeline = nullptr;
    std::shared_ptr<Board> board;
    std::stop_source stop;
    std::optional<Deadline> retired;  // Since then it is on its way out.
    bool is_slow = false;
    std::optional<Ending> ending;
    std::size_t failed_sinks = 0;
    std::jthread thread;
  };

  [[nodiscard]] bool open_store();
  // A node that does not leaves its pipelines to others.
  [[nodiscard]] bool reaches_store() const;
  void wake();
  // These need the lock.
  [[nodiscard]] bool conclude(bool has_timed_out) const;
  [[nodiscard]] std::set<std::string> wanted() const;
  void retire(Post& post);
  // True if some have to wait.
  bool start_missing(const std::set<std::string>& names);
  void start(const PipelineSettings& pipeline);
  void report_to_cluster();

  Ending work(const Job& job, Post& post, std::shared_ptr<Lease> lease, bool is_original);
  void fail(Post& post, const Error& error, std::size_t sinks);

  const Orders orders_;
  const Settings& first_;
  const bool is_clustered_;
  const std::int64_t started_ms_ = now_ms();
  const Deadline started_ = Clock::now();
  std::stop_source stop_;
  std::atomic<Deadline> store_answered_;
  std::unique_ptr<PositionStore> store_;  // In a cluster each pipeline has another.
  std::map<std::string, std::shared_ptr<Lease>> first_leases_;

  std::mutex mutex_;
  std::condition_variable woken_;
  const Settings* settings_;
  std::optional<Error> refusal_;
  std::vector<std::pair<std::string, Error>> failures_;  // By pipeline, the earliest first.
  std::unique_ptr<cluster::Member> member_;
  std::map<std::string, Post> posts_;
};

}  // namespace tailrace
