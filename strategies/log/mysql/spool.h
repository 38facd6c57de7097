#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/buffer.h"
#include "core/file.h"
#include "strategies/log/mysql/event.h"

namespace tailrace::mysql {

// Events that have to wait: a few in memory, and any more in a file that has no name and goes with the object.
// Trouble with that file throws ErrorKind::unfit.
class Spool {
 public:
  void append(const Event& event);

  // The offset of the next event to be appended.
  [[nodiscard]] std::uint64_t size() const { return spilled_ + tail_.size(); }
  // The event at `offset`, which is moved past it. It lasts until the next call of any kind.
  [[nodiscard]] Event read(std::uint64_t& offset);

  [[nodiscard]] std::size_t bytes_in_memory() const { return tail_.size(); }
  void spill();

 private:
  void write(std::string_view bytes);
  [[nodiscard]] std::string_view bytes_at(std::uint64_t offset, std::size_t size);

  File file_;
  std::uint64_t spilled_ = 0;  // The file's size. No event lies partly in the file and partly in `tail_`.
  Buffer tail_;
  std::string window_;  // Of the file.
  std::uint64_t window_at_ = 0;
};

}  // namespace tailrace::mysql
