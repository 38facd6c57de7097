// Preloaded into tailrace. It kills it at a point, fills its disk, and records what it has synced, as Control says.

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "tests/soak/control.h"
#include "tests/soak/disk.h"

namespace tailrace::soak {
namespace {

namespace fs = std::filesystem;

template <typename Function>
Function* next(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

class Watcher {
 public:
  // It is never destroyed, since files are written while the process ends.
  static Watcher& get() {
    static auto* const watcher = new Watcher(secure_getenv(folder_variable));
    return *watcher;
  }

  void pass(Point point) const {
    // Each sink has a thread of its own.
    static thread_local std::uint64_t answered = 0;
    const std::uint64_t call = control_.roll_call;
    if (point == point_of(Waypoint::released) && std::exchange(answered, call) != call) ++control_.answers;
    if (control_.kill_at != point || control_.passes_left-- > 0) return;
    control_.has_struck = true;
    std::ignore = raise(SIGKILL);
  }

  // `put` writes some bytes, at `offset` or without one at the end.
  ssize_t write(int descriptor, std::string_view bytes, std::optional<off_t> offset, const auto& put) {
    struct stat status{};
    const fs::path path = path_on_disk(descriptor, status);
    if (path.empty()) return put(bytes);
    const off_t start = offset.value_or(status.st_size);
    const std::int64_t growth = std::max<std::int64_t>(0, start + std::ssize(bytes) - status.st_size);
    if (const std::int64_t lacking = take_room(growth); lacking > 0) {
      control_.has_struck = true;
      errno = ENOSPC;
      if (lacking >= std::ssize(bytes)) return -1;
      bytes.remove_suffix(static_cast<std::size_t>(lacking));
    }
    const std::string planted = is_file_sink(path) ? without_a_change(bytes) : "";
    const ssize_t count = put(planted.empty() ? bytes : planted);
    if (count <= 0) return count;
    const off_t end = offset ? start + count : lseek(descriptor, 0, SEEK_CUR);
    note(status, {static_cast<std::uint64_t>(end - count), static_cast<std::uint64_t>(end)});
    return count;
  }

  void note_truncation(int descriptor, off_t length) {
    if (struct stat status{}; !path_on_disk(descriptor, status).empty())
      note(status, {.from = static_cast<std::uint64_t>(length)});
  }

  // False if the file is not on the disk. The machine's own disk need not be waited for.
  bool sync(int descriptor) {
    struct stat status{};
    const fs::path path = path_on_disk(descriptor, status);
    if (path.empty()) return false;
    if (control_.plant == Plant::missing_sync && is_file_sink(path)) return true;
    pass(before_a_sync);
    if (S_ISDIR(status.st_mode)) {
      const std::scoped_lock lock(folders_mutex_);
      disk_.record_folder(path);
    } else {
      disk_.record_file(descriptor, path, take_written(status));
    }
    pass(after_a_sync);
    return true;
  }

 private:
  explicit Watcher(const fs::path& folder) : control_(*Control::map(folder)), disk_(folder) {}

  static bool is_file_sink(const fs::path& path) { return path.filename().string().find("events.") <= 1; }

  fs::path path_on_disk(int descriptor, struct stat& status) const {
    if (fstat(descriptor, &status) != 0 || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) return {};
    std::error_code gone;
    const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), gone);
    return path.native().starts_with(disk_.root().native()) ? path : fs::path();
  }

  // Returns how much is lacking.
  [[nodiscard]] std::int64_t take_room(std::int64_t bytes) const {
    std::int64_t room = control_.room;
    while (room != Control::endless &&
           !control_.room.compare_exchange_weak(room, std::max<std::int64_t>(0, room - bytes))) {
    }
    return std::max<std::int64_t>(0, bytes - room);
  }

  // Spaces in the place of an update of the first table, which keeps the file as long as tailrace takes it to be.
  [[nodiscard]] std::string without_a_change(std::string_view lines) const {
    if (control_.plant != Plant::lost_change) return {};
    for (std::size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string_view::npos; start = end + 1) {
      const std::string_view line = lines.substr(start, end - start + 1);
      if (line.find(R"("op":"u")") < line.size() && line.find(R"("table":"t0")") < line.size() && start > 0 &&
          lines.size() > end + 1)
        return std::string(lines).replace(start, line.size(), line.size(), ' ');
    }
    return {};
  }

  void note(const struct stat& status, Disk::Range range) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = written_.find(status.st_ino); known != written_.end()) known->second.push_back(range);
  }

  // At the first sync that is everything, since an earlier process may have left bytes unsynced.
  std::vector<Disk::Range> take_written(const struct stat& status) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(written_.try_emplace(status.st_ino, 1, Disk::Range()).first->second, {});
  }

  Control& control_;
  const Disk disk_;
  std::mutex folders_mutex_;
  std::mutex mutex_;
  std::map<ino_t, std::vector<Disk::Range>> written_;  // Since the file's last sync.
};

// Before there are threads: ThreadSanitizer does not see this library's guard of a static.
[[gnu::constructor]] void make_watcher() { Watcher::get(); }

}  // namespace
}  // namespace tailrace::soak

using tailrace::soak::next;
using tailrace::soak::Watcher;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved names.
extern "C" {

void tailrace_waypoint(tailrace::Waypoint waypoint) { Watcher::get().pass(tailrace::soak::point_of(waypoint)); }

ssize_t write(int descriptor, const void* data, size_t size) {
  static const auto real = next(write, "write");
  return Watcher::get().write(descriptor, {static_cast<const char*>(data), size}, std::nullopt,
                              [&](std::string_view bytes) { return real(descriptor, bytes.data(), bytes.size()); });
}

ssize_t pwrite64(int descriptor, const void* data, size_t size, off_t offset) {
  static const auto real = next(pwrite64, "pwrite64");
  return Watcher::get().write(descriptor, {static_cast<const char*>(data), size}, offset, [&](std::string_view bytes) {
    return real(descriptor, bytes.data(), bytes.size(), offset);
  });
}

int ftruncate64(int descriptor, off_t length) noexcept {
  static const auto real = next(ftruncate64, "ftruncate64");
  Watcher::get().note_truncation(descriptor, length);
  return real(descriptor, length);
}

int ftruncate(int descriptor, off_t length) noexcept { return ftruncate64(descriptor, length); }

int fsync(int descriptor) {
  static const auto real = next(fsync, "fsync");
  return Watcher::get().sync(descriptor) ? 0 : real(descriptor);
}

int fdatasync(int descriptor) { return fsync(descriptor); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
