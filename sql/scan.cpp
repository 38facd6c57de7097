#include "sql/scan.h"

#include <algorithm>

namespace tailrace::sql {
namespace {

constexpr std::size_t page_bytes = std::size_t{2} << 20U;
constexpr std::size_t most_rows = 16'384;
constexpr std::size_t most_keys = 200;

}  // namespace

Scan::Page Scan::read_page(const Selection& selection, Arena& arena) {
  select(selection);
  return collect_page(selection.limit, arena);
}

Scan::Page Scan::collect_page(std::size_t limit, Arena& arena) {
  Page page;
  const std::size_t before = arena.bytes();
  const auto used = [&] { return arena.bytes() - before; };
  bool ended = false;
  while (!ended && used() <= 2 * page_bytes) {
    const Value* const row = next(arena);
    ended = row == nullptr;
    if (!ended) page.rows.push_back(row);
  }
  if (!page.rows.empty()) page.resume_key = resume_key();
  page.is_last = ended && page.rows.size() < limit;
  page.next_limit =
      std::clamp<std::size_t>(page.rows.size() * page_bytes / std::max<std::size_t>(used(), 1), 1, most_rows);
  // The rows are larger than expected. The next page has the rest.
  for (Arena discarded; !ended; discarded.clear()) ended = next(discarded) == nullptr;
  return page;
}

Scan::Page Scan::read_more(Arena& arena) {
  Page page;
  for (const std::size_t before = arena.bytes(); !page.is_last && arena.bytes() - before < page_bytes / 2;) {
    const Value* const row = next(arena);
    page.is_last = row == nullptr;
    if (!page.is_last) page.rows.push_back(row);
  }
  return page;
}

std::vector<const Value*> Scan::read_like(std::span<const Value* const> rows, Arena& arena) {
  std::vector<const Value*> found;
  while (!rows.empty()) {
    const std::size_t count = std::min(rows.size(), most_keys);
    select_like(rows.first(count));
    while (const Value* const row = next(arena)) found.push_back(row);
    rows = rows.subspan(count);
  }
  return found;
}

}  // namespace tailrace::sql
