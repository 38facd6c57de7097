#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.h"

struct _zhandle;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming): the C client's own.

namespace tailrace::cluster {

// One session, which the C client carries from server to server. Thread-safe.
// A call without an answer throws ErrorKind::transient, and one that is refused ErrorKind::unfit.
class ZooKeeper {
 public:
  struct Node {
    std::string data;
    bool is_ours = false;  // It ends with this session.
    std::int32_t version = 0;
  };

  // Connects in the background. `on_event` is called from there when the connection or something read has changed.
  ZooKeeper(std::string hosts, Duration session_timeout, std::function<void()> on_event = nullptr);
  ZooKeeper(const ZooKeeper&) = delete;
  ZooKeeper& operator=(const ZooKeeper&) = delete;
  ~ZooKeeper();

  // Throws ErrorKind::unfit unless it is HOST:PORT, or several with commas, and perhaps a /PATH.
  static void require_hosts(std::string_view hosts);
  // Any text, as one step of a path.
  [[nodiscard]] static std::string escape(std::string_view name);

  [[nodiscard]] bool is_connected() const;
  // False if it is not connected by then.
  [[nodiscard]] bool await_connection(Duration patience) const;
  [[nodiscard]] bool has_expired() const;
  // As the server has granted it.
  [[nodiscard]] Duration session_timeout() const;

  // These two give nothing for a path that does not exist.
  [[nodiscard]] std::optional<Node> get(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> children(const std::string& path) const;

  // With its parents, where they are missing.
  void make_folder(const std::string& path) const;
  // Makes a node that ends with the session, and its folder. False if it exists.
  bool create(const std::string& path, std::string_view data) const;  // NOLINT(modernize-use-nodiscard)
  void set(const std::string& path, std::string_view data) const;
  // In one step, makes a node that ends with another session end with this one.
  void adopt(const std::string& path, const Node& found) const;
  void remove(const std::string& path, const Node& found) const;

 private:
  void require(int code, const std::string& path) const;
  void require_connection() const;

  const std::string hosts_;
  std::function<void()> on_event_;
  _zhandle* handle_ = nullptr;
};

}  // namespace tailrace::cluster
