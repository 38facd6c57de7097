#include "watermark/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "core/file.h"
#include "core/hash.h"
#include "core/thread.h"

namespace tailrace {
namespace {

namespace fs = std::filesystem;

class FileLease final : public Lease {
 public:
  explicit FileLease(File file) : file_(std::move(file)) {}

 private:
  File file_;
};

// A pipeline's name can be any text, so it picks a byte to lock and not a file.
std::uint64_t byte_of(const std::string& pipeline) { return hash64(pipeline) >> 2U; }

}  // namespace

bool StateFolder::was_created() const { return fs::exists(database()) || fs::exists(lock_file()); }

void StateFolder::create(const std::function<void(const fs::path&)>& initialize) const {
  create_folders(path_, 0700);
  const File folder(path_, O_RDONLY | O_DIRECTORY);
  flock(folder.descriptor(), LOCK_EX);  // Two processes may both find the folder empty.
  if (!was_created()) {
    const fs::path draft = path_ / "tailrace.db.new";
    fs::remove(draft.string() + "-journal");
    const File file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    initialize(draft);
    file.sync();
    fs::rename(draft, database());
    folder.sync();
  }
  if (!fs::exists(lock_file())) {
    File(lock_file(), O_WRONLY | O_CREAT).sync();
    folder.sync();
  }
}

std::unique_ptr<Lease> StateFolder::lease(const std::string& pipeline) const {
  File file(lock_file(), O_RDWR);
  // A process that has just been killed takes a moment to let go.
  const Deadline give_up = Clock::now() + std::chrono::seconds(1);
  while (!file.try_lock(byte_of(pipeline))) {
    if (Clock::now() > give_up) return nullptr;
    sleep_for(Duration(20), {});
  }
  return std::make_unique<FileLease>(std::move(file));
}

bool StateFolder::is_leased(const std::string& pipeline) const {
  return fs::exists(lock_file()) && File(lock_file(), O_RDONLY).is_locked_elsewhere(byte_of(pipeline));
}

}  // namespace tailrace
