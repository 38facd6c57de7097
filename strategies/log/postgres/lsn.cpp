#include "strategies/log/postgres/lsn.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "tailrace/error.h"

namespace tailrace::postgres {

std::optional<Lsn> parse_lsn(std::string_view text) {
  const std::vector<std::string_view> halves = split(text, '/');
  if (halves.size() != 2) return std::nullopt;
  Lsn lsn = 0;
  for (const std::string_view half : halves) {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(half.data(), half.data() + half.size(), number, 16);
    if (error != std::errc() || end != half.data() + half.size()) return std::nullopt;
    lsn = (lsn << 32U) | number;
  }
  return lsn;
}

std::string lsn_text(Lsn lsn) { return fmt::format("{:X}/{:X}", lsn >> 32U, lsn & 0xFFFF'FFFFU); }

Visibility::Visibility(std::string text) : text_(std::move(text)) {
  const auto malformed = [] { return Error(ErrorKind::data_loss, "a snapshot's list of transactions is malformed"); };
  // The log has only the lower half of an id.
  const auto xid_of = [&](std::string_view word) {
    const std::optional<std::uint64_t> number = parse_number<std::uint64_t>(word);
    if (!number) throw malformed();
    return static_cast<Xid>(*number);
  };
  const std::vector<std::string_view> parts = split(text_, ':');
  if (parts.size() != 3) throw malformed();
  first_unseen_ = xid_of(parts[1]);
  if (!parts[2].empty()) std::ranges::transform(split(parts[2], ','), std::back_inserter(running_), xid_of);
  std::ranges::sort(running_);
}

bool Visibility::sees(Xid xid) const {
  return precedes(xid, first_unseen_) && !std::ranges::binary_search(running_, xid);
}

}  // namespace tailrace::postgres
