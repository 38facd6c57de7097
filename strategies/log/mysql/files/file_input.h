#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "strategies/log/mysql/log_reader.h"
#include "tailrace/error.h"

namespace tailrace::mysql {

// Gives the events of binlog files as a server's dump would. It pauses at the end of each file, so that the caller
// can see whether a transaction is left open.
class FileInput final : public EventInput {
 public:
  // Opens the first. Throws ErrorKind::unfit if one of them is missing, is no binlog, or is out of order.
  explicit FileInput(std::vector<std::filesystem::path> paths);

  // Of the current file.
  [[nodiscard]] const FormatDescription& format() const { return format_; }
  [[nodiscard]] const std::filesystem::path& path() const { return paths_[index_]; }
  [[nodiscard]] std::size_t index() const { return index_; }
  // Where the last event starts.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  // Empty at the end of the current file. Throws ErrorKind::data_loss if that comes within an event.
  [[nodiscard]] std::optional<std::string_view> next(Deadline deadline) override;
  // False after the last.
  [[nodiscard]] bool open_next();

  // The current file, which has been read to its end, is one that its server has closed, but lacks the closing event.
  [[nodiscard]] bool ends_abruptly() const { return !is_in_use_ && !has_ended_; }

  // Why something may be missing between the file before and this one. Empty if nothing speaks for that.
  [[nodiscard]] const std::string& doubt() const { return doubt_; }

  // `error` as one that says where it happened, if it is about the log.
  [[nodiscard]] Error located(const Error& error) const;

 private:
  void open();
  [[nodiscard]] bool read_event();
  [[nodiscard]] std::size_t append(std::size_t bytes);

  const std::vector<std::filesystem::path> paths_;
  std::size_t index_ = 0;
  std::vector<char> stream_buffer_;
  std::ifstream stream_;
  std::string event_;
  std::uint64_t offset_ = 0;
  std::uint64_t end_ = 0;
  FormatDescription format_;
  bool checksummed_ = false;
  bool is_in_use_ = false;
  bool has_ended_ = false;
  std::string doubt_;
  std::vector<std::string> opening_;  // The events that start the file, the first one last.
};

}  // namespace tailrace::mysql
