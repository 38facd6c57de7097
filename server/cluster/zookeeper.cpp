#include "server/cluster/zookeeper.h"

#include <fmt/core.h>
#define THREADED  // For the calls that wait for their answer.
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/text.h"
#include "core/thread.h"
#include "tailrace/error.h"

namespace tailrace::cluster {
namespace {

void on_watch(zhandle_t* /*handle*/, int /*type*/, int /*state*/, const char* /*path*/, void* context) {
  if (const auto& on_event = *static_cast<std::function<void()>*>(context)) on_event();
}

}  // namespace

ZooKeeper::ZooKeeper(std::string hosts, Duration session_timeout, std::function<void()> on_event)
    : hosts_(std::move(hosts)), on_event_(std::move(on_event)) {
  // It would write to standard error, also where it is given a function to log with.
  static std::once_flag silenced;
  std::call_once(silenced, [] { zoo_set_debug_level(ZooLogLevel{}); });
  // Its threads inherit the signals that ours block.
  start_thread("tailrace-zk", [&] {
    handle_ =
        zookeeper_init(hosts_.c_str(), on_watch, static_cast<int>(session_timeout.count()), nullptr, &on_event_, 0);
  }).join();
  if (handle_ == nullptr) throw Error(ErrorKind::transient, fmt::format("cannot find ZooKeeper's hosts {}", hosts_));
}

ZooKeeper::~ZooKeeper() { zookeeper_close(handle_); }

bool ZooKeeper::await_connection(Duration patience) const {
  for (const Deadline give_up = Clock::now() + patience; !is_connected(); sleep_for(Duration(20), {})) {
    if (Clock::now() >= give_up) return false;
  }
  return true;
}

void ZooKeeper::require_hosts(std::string_view hosts) {
  const std::size_t slash = std::min(hosts.find('/'), hosts.size());
  const auto is_address = [](std::string_view address) {
    const std::size_t colon = address.rfind(':');
    return colon != std::string_view::npos && colon > 0 && !contains(address, " ") &&
           parse_number<std::uint16_t>(address.substr(colon + 1)) > 0;
  };
  const std::string_view root = hosts.substr(slash);
  if (std::ranges::all_of(split(hosts.substr(0, slash), ','), is_address) && slash > 0 && !contains(root, "//") &&
      !root.ends_with('/'))
    return;
  throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not a list of ZooKeeper's servers)", hosts),
              {R"(write it as in "zk1:2181,zk2:2181,zk3:2181", with /PATH at the end for a root other than /)"});
}

std::string ZooKeeper::escape(std::string_view name) {
  std::string escaped;
  for (const char c : name) {
    const bool is_plain =
        (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_';
    escaped += is_plain ? std::string(1, c) : "%" + to_hex({&c, 1});
  }
  return escaped;
}

bool ZooKeeper::is_connected() const { return zoo_state(handle_) == ZOO_CONNECTED_STATE; }

bool ZooKeeper::has_expired() const { return is_unrecoverable(handle_) != ZOK; }

Duration ZooKeeper::session_timeout() const { return Duration(zoo_recv_timeout(handle_)); }

void ZooKeeper::require_connection() const {
  if (!is_connected()) throw Error(ErrorKind::transient, fmt::format("ZooKeeper at {} does not answer", hosts_));
}

void ZooKeeper::require(int code, const std::string& path) const {
  if (code == ZOK) return;
  const bool is_refusal = code == ZNOAUTH || code == ZBADARGUMENTS || code == ZNOCHILDRENFOREPHEMERALS;
  throw Error(is_refusal ? ErrorKind::unfit : ErrorKind::transient,
              fmt::format("ZooKeeper at {}: {}: {}", hosts_, path, zerror(code)));
}

std::optional<ZooKeeper::Node> ZooKeeper::get(const std::string& path) const {
  require_connection();
  Stat stat{.dataLength = 1024};
  std::string data;
  int size = 0;
  while (size < stat.dataLength) {
    size = stat.dataLength;
    data.resize(static_cast<std::size_t>(size));
    const int code = zoo_get(handle_, path.c_str(), on_event_ ? 1 : 0, data.data(), &size, &stat);
    if (code == ZNONODE) return std::nullopt;
    require(code, path);
    size = std::max(size, 0);
  }
  data.resize(static_cast<std::size_t>(size));
  return Node{data, stat.ephemeralOwner == zoo_client_id(handle_)->client_id, stat.version};
}

std::vector<std::string> ZooKeeper::children(const std::string& path) const {
  require_connection();
  String_vector found{};
  const int code = zoo_get_children(handle_, path.c_str(), on_event_ ? 1 : 0, &found);
  if (code == ZNONODE) return {};
  require(code, path);
  std::vector<std::string> names(found.data, found.data + found.count);
  deallocate_String_vector(&found);
  std::ranges::sort(names);
  return names;
}

void ZooKeeper::make_folder(const std::string& path) const {
  require_connection();
  const auto make = [&] { return zoo_create(handle_, path.c_str(), nullptr, -1, &ZOO_OPEN_ACL_UNSAFE, 0, nullptr, 0); };
  int code = make();
  if (code == ZNONODE && path.rfind('/') == 0) {
    throw Error(ErrorKind::unfit, fmt::format("the root of {} does not exist", hosts_), {"create it with zkCli.sh"});
  }
  if (code == ZNONODE) {
    make_folder(path.substr(0, path.rfind('/')));
    code = make();
  }
  if (code != ZNODEEXISTS) require(code, path);
}

bool ZooKeeper::create(const std::string& path, std::string_view data) const {
  make_folder(path.substr(0, path.rfind('/')));
  const int code = zoo_create(handle_, path.c_str(), std::string(data).c_str(), static_cast<int>(data.size()),
                              &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL, nullptr, 0);
  if (code != ZNODEEXISTS) require(code, path);
  return code == ZOK;
}

void ZooKeeper::set(const std::string& path, std::string_view data) const {
  require_connection();
  require(zoo_set(handle_, path.c_str(), data.data(), static_cast<int>(data.size()), -1), path);
}

void ZooKeeper::adopt(const std::string& path, const Node& found) const {
  require_connection();
  std::array<zoo_op_t, 2> steps{};
  std::array<zoo_op_result_t, 2> results{};
  zoo_delete_op_init(steps.data(), path.c_str(), found.version);
  zoo_create_op_init(&steps[1], path.c_str(), found.data.data(), static_cast<int>(found.data.size()),
                     &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL, nullptr, 0);
  require(zoo_multi(handle_, steps.size(), steps.data(), results.data()), path);
}

void ZooKeeper::remove(const std::string& path, const Node& found) const {
  require_connection();
  if (const int code = zoo_delete(handle_, path.c_str(), found.version); code != ZNONODE) require(code, path);
}

}  // namespace tailrace::cluster
