#include "sinks/replay/layout.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "core/hash.h"

namespace tailrace::replay {
namespace {

// One type for a number, whichever it came in: a column may have been widened, and JSON spells 1.0 as 1.
Value settled(const Value& value) {
  using Type = Value::Type;
  if (value.type() == Type::uint64 && value.as_int64() >= 0) return Value::int64(value.as_int64());
  if (value.type() != Type::float32 && value.type() != Type::float64) return value;
  const double number = value.type() == Type::float32 ? static_cast<double>(value.as_float32()) : value.as_float64();
  if (std::isnan(number)) return Value::float64(std::numeric_limits<double>::quiet_NaN());
  const bool is_whole = std::abs(number) < 0x1p63 && std::trunc(number) == number;
  const bool is_negative_zero = number == 0 && std::signbit(number);
  return is_whole && !is_negative_zero ? Value::int64(static_cast<std::int64_t>(number)) : Value::float64(number);
}

bool are_alike(const Value& one, const Value& other) {
  const Value a = settled(one);
  const Value b = settled(other);
  if (a.type() != b.type()) return false;
  return a.type() >= Value::Type::text ? a.as_string() == b.as_string() : a.as_uint64() == b.as_uint64();
}

void append_word(std::string& out, std::uint64_t word) {
  for (unsigned shift = 64; shift > 0; shift -= 8) out += static_cast<char>(word >> (shift - 8));
}

void append_sortable(std::string& out, const Value& given) {
  const Value value = settled(given);
  out += static_cast<char>(value.type());
  if (value.type() < Value::Type::text) {
    append_word(out, value.as_uint64() ^ (std::uint64_t{1} << 63U));
    return;
  }
  for (const char c : value.as_string()) {
    out += c;
    if (c == '\0') out += '\1';
  }
  out.append(2, '\0');
}

std::uint64_t hash_in_column(const Value& given, std::uint64_t id) {
  const Value value = settled(given);
  const std::uint64_t seed = id << 8U | static_cast<std::uint64_t>(value.type());
  if (value.type() >= Value::Type::text) return hash64(value.as_string(), seed);
  std::string word;
  append_word(word, value.as_uint64());
  return hash64(word, seed);
}

// For each column of `next`, the one of `last` whose values it has.
std::vector<std::optional<std::size_t>> forebears_of(const Table& next, const Table& last,
                                                     std::span<const Descent> descents) {
  std::map<std::string_view, std::size_t> left;
  for (std::size_t i = 0; i < last.columns.size(); ++i) left.emplace(last.columns[i].name, i);
  std::vector<std::optional<std::size_t>> forebears(next.columns.size());
  // Renamed ones choose first, since a new column may have the name that one of them has left.
  for (const bool renamed : {true, false}) {
    for (std::size_t i = 0; i < next.columns.size(); ++i) {
      const Descent descent = descents.empty() ? Descent() : descents[i];
      if (!descent.fill.is_absent() || descent.renamed_from.empty() == renamed) continue;
      const auto found = left.extract(renamed ? descent.renamed_from : next.columns[i].name);
      if (found) forebears[i] = found.mapped();
    }
  }
  return forebears;
}

TableName unpacked_name(std::string_view bytes) {
  Unpacker in(bytes);
  return {.db = std::string(in.text()), .table = std::string(in.text()), .schema = std::string(in.text())};
}

}  // namespace

void Layout::reshape(const Table& next, std::span<const Descent> descents) {
  const std::vector<std::optional<std::size_t>> forebears = forebears_of(next, shape, descents);
  std::vector<bool> is_kept(lineages.size());
  std::vector<Lineage> heirs;
  for (std::size_t i = 0; i < forebears.size(); ++i) {
    if (const std::optional<std::size_t> forebear = forebears[i]) {
      is_kept[*forebear] = true;
      heirs.push_back(lineages[*forebear]);
    } else {
      const Value fill = descents.empty() || descents[i].fill.is_absent() ? Value::null() : descents[i].fill;
      heirs.push_back({.id = next_id++, .fill = Packer().value(fill).bytes(), .since = next_row});
    }
  }
  const bool keeps_key = std::ranges::equal(
      shape.key, next.key, [&](const KeyPart& was, const KeyPart& is) { return forebears[is.column] == was.column; });
  if (!keeps_key) {
    ++keyings;
    stale_from = first_row;
    has_twins = false;
    // With a key, rows have been changed where they lay.
    for (Lineage& heir : heirs) heir.since = first_row;
  }
  for (std::size_t i = 0; i < lineages.size() && next.key.empty(); ++i) {
    if (!is_kept[i]) stale_from = std::min(stale_from, lineages[i].since);
  }
  shape = next;
  lineages = std::move(heirs);
}

void Layout::loosen(const Value* image) {
  for (Lineage& lineage : lineages) {
    if (!(image++)->is_absent() || lineage.is_loose) continue;
    lineage.is_loose = true;
    if (shape.key.empty()) stale_from = std::min(stale_from, lineage.since);
  }
}

std::string Layout::key_prefix() const { return Packer().signed_number(first_row / room).number(keyings).bytes(); }

std::string Layout::key_of(const Value* row) const {
  std::string key = key_prefix();
  for (const KeyPart& part : shape.key) append_sortable(key, row[part.column]);
  if (!shape.key.empty()) return key;
  // Sums that leave out fills stay as they are when columns are added or moved.
  std::uint64_t firm = 0;
  std::uint64_t loose = 0;
  for (const Lineage& lineage : lineages) {
    const Value& value = *row++;
    if (!are_alike(value, Unpacker(lineage.fill).value()))
      (lineage.is_loose ? loose : firm) += hash_in_column(value, lineage.id);
  }
  append_word(key, firm);
  append_word(key, loose);
  return key;
}

void Layout::pack_row(const Value* row, Packer& out) const {
  out.clear();
  for (const Lineage& lineage : lineages) out.number(lineage.id).value(*row++);
}

void Layout::unpack_row(std::string_view bytes, std::span<Value> row) const {
  Unpacker stored(bytes);
  std::size_t next = 0;
  // Most rows have the columns as they are now.
  for (Unpacker ahead = stored; next < row.size() && !ahead.at_end() && ahead.number() == lineages[next].id;) {
    row[next++] = ahead.value();
    stored = ahead;
  }
  for (std::size_t i = next; i < row.size(); ++i) row[i] = Unpacker(lineages[i].fill).value();
  while (!stored.at_end()) {
    const std::uint64_t id = stored.number();
    const Value value = stored.value();
    for (std::size_t tried = 0; tried < row.size(); ++tried) {
      const std::size_t i = (next + tried) % row.size();
      if (lineages[i].id != id) continue;
      row[i] = value;
      next = i + 1;
      break;
    }
  }
}

std::string Layout::packed() const {
  Packer out;
  out.text(packed_name(shape.name)).number(lineages.size());
  for (std::size_t i = 0; i < lineages.size(); ++i) {
    const Column& column = shape.columns[i];
    out.text(column.name).text(column.type).number(static_cast<std::uint64_t>(column.kind)).flag(column.nullable);
    out.number(lineages[i].id).text(lineages[i].fill).signed_number(lineages[i].since).flag(lineages[i].is_loose);
  }
  out.number(shape.key.size());
  for (const KeyPart& part : shape.key) out.number(part.column);
  out.number(next_id).signed_number(first_row).signed_number(next_row).signed_number(stale_from);
  return out.number(keyings).flag(has_twins).bytes();
}

Layout Layout::unpacked(std::string_view bytes) {
  Unpacker in(bytes);
  Layout layout{.shape = {.name = unpacked_name(in.text())}};
  for (std::uint64_t left = in.number(); left > 0; --left) {
    layout.shape.columns.push_back({.name = std::string(in.text()),
                                    .type = std::string(in.text()),
                                    .kind = static_cast<Kind>(in.number()),
                                    .nullable = in.flag()});
    layout.lineages.push_back(
        {.id = in.number(), .fill = std::string(in.text()), .since = in.signed_number(), .is_loose = in.flag()});
  }
  for (std::uint64_t left = in.number(); left > 0; --left) layout.shape.key.push_back({.column = in.number()});
  layout.next_id = in.number();
  layout.first_row = in.signed_number();
  layout.next_row = in.signed_number();
  layout.stale_from = in.signed_number();
  layout.keyings = in.number();
  layout.has_twins = in.flag();
  return layout;
}

bool agree(const Value& a, const Value& b) { return a.is_absent() || b.is_absent() || are_alike(a, b); }

std::string packed_name(const TableName& name) { return Packer().name(name).bytes(); }

std::string twin_of(std::string_view key, std::int64_t number) {
  std::string twin(key);
  append_word(twin, static_cast<std::uint64_t>(number));
  return twin;
}

}  // namespace tailrace::replay
