#include "strategies/log/mysql/spool.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "strategies/log/mysql/bytes.h"
#include "tailrace/error.h"

namespace tailrace::mysql {
namespace {

constexpr std::size_t most_unspilled = 8U << 20U;
constexpr std::size_t transfer_bytes = 256U << 10U;

struct SpooledHeader {
  std::uint32_t timestamp;
  std::uint32_t server_id;
  std::uint32_t body_size;
  std::uint16_t flags;
  std::uint16_t type;
};

Error cannot_spill(const std::filesystem::filesystem_error& error) {
  return {ErrorKind::unfit,
          fmt::format("a large transaction cannot wait for its commit in {}: {}", error.path1().parent_path().string(),
                      error.code().message()),
          {"make room there, or set TMPDIR to another folder, and run again: nothing is lost"}};
}

}  // namespace

void Spool::append(const Event& event) {
  const auto header = std::bit_cast<std::array<char, sizeof(SpooledHeader)>>(
      SpooledHeader{.timestamp = event.timestamp,
                    .server_id = event.server_id,
                    .body_size = static_cast<std::uint32_t>(event.body.size()),
                    .flags = event.flags,
                    .type = static_cast<std::uint16_t>(event.type)});
  tail_.append({header.data(), header.size()});
  if (tail_.size() + event.body.size() <= (file_.is_open() ? transfer_bytes : most_unspilled)) {
    tail_.append(event.body);
    return;
  }
  write(tail_.view());
  tail_.clear();
  write(event.body);
}

void Spool::spill() {
  if (tail_.size() > 0) write(tail_.view());
  tail_ = {};
}

void Spool::write(std::string_view bytes) {
  try {
    if (!file_.is_open()) file_ = File::temporary();
    file_.write(bytes);
  } catch (const std::filesystem::filesystem_error& error) {
    throw cannot_spill(error);
  }
  spilled_ += bytes.size();
}

std::string_view Spool::bytes_at(std::uint64_t offset, std::size_t size) {
  if (offset >= spilled_) return tail_.view().substr(offset - spilled_, size);
  if (offset < window_at_ || offset + size > window_at_ + window_.size()) {
    try {
      window_ = file_.read(offset, std::max(size, transfer_bytes));
    } catch (const std::filesystem::filesystem_error& error) {
      throw cannot_spill(error);
    }
    window_at_ = offset;
  }
  return Bytes(std::string_view(window_).substr(offset - window_at_)).take(size);
}

Event Spool::read(std::uint64_t& offset) {
  const auto header = Bytes(bytes_at(offset, sizeof(SpooledHeader))).take<SpooledHeader>();
  const std::string_view body = bytes_at(offset + sizeof(SpooledHeader), header.body_size);
  offset += sizeof(SpooledHeader) + header.body_size;
  return {.timestamp = header.timestamp,
          .type = static_cast<EventType>(header.type),
          .server_id = header.server_id,
          .flags = header.flags,
          .body = body};
}

}  // namespace tailrace::mysql
