#include "strategies/log/mysql/ddl/retype.h"

#include <algorithm>

#include "core/text.h"
#include "sql/mysql/column_type.h"
#include "strategies/log/mysql/character_sets.h"
#include "strategies/log/mysql/ddl/column_types.h"

namespace tailrace::mysql::ddl {
namespace {

bool keeps_sign(const ColumnType& from, const ColumnType& to) { return from.is_unsigned || !to.is_unsigned; }

// The server copies bytes as they are to and from the binary set, and puts `?` for a character that the new set lacks.
bool keeps_characters(const Column& before, const Column& after, bool is_checked) {
  if (before.charset == after.charset) return true;
  if (before.charset == "binary" || !after.charset.starts_with("utf")) return false;
  return is_checked || character_width(after.charset) == 4 || character_width(before.charset) < 4;
}

// Even a checked change drops spaces at the end that do not fit, so it is not enough that it did not fail.
bool has_room(const Column& before, const Column& after, bool is_checked) {
  const std::uint64_t characters = capacity(before) / (is_large_object(before) ? 1 : character_width(before.charset));
  if (capacity(after) / character_width(after.charset) >= characters) return true;
  const bool keeps_bytes =
      before.charset == after.charset || (before.charset.starts_with("utf8") && after.charset.starts_with("utf8"));
  return is_large_object(after) && capacity(after) >= capacity(before) && (keeps_bytes || is_checked);
}

bool keeps_labels(const ColumnType& from, const ColumnType& to) {
  if (to.labels.size() >= from.labels.size() &&
      std::ranges::equal(from.labels, std::span(to.labels).first(from.labels.size())))
    return true;
  // A SET is spelled in the order of its labels. A label with a `?` may stand for another one.
  auto next = to.labels.begin();
  return std::ranges::all_of(from.labels, [&](const std::string& label) {
    next = std::find(from.base == ColumnType::Base::set ? next : to.labels.begin(), to.labels.end(), label);
    return next != to.labels.end() && !label.empty() && !contains(label, "?");
  });
}

bool keeps_text(const Column& before, const Column& after, bool is_checked) {
  using Base = ColumnType::Base;
  const ColumnType from = ColumnType::parse(before.type);
  const ColumnType to = ColumnType::parse(after.type);
  if (!keeps_characters(before, after, is_checked)) return false;
  if (from.base == Base::enumeration && to.base == Base::text) {
    return std::ranges::all_of(from.labels, [&](const std::string& label) {
      return label.size() <= capacity(after) / character_width(after.charset);
    });
  }
  switch (from.base) {
    case Base::fixed_text:
      return (to.base == Base::fixed_text || to.base == Base::text) && (is_checked || has_room(before, after, false));
    case Base::text: return to.base == Base::text && has_room(before, after, is_checked);
    case Base::enumeration:
    case Base::set: return to.base == from.base && keeps_labels(from, to);
    default: return to.base == from.base;
  }
}

}  // namespace

bool keeps_values(const Column& before, const Column& after, bool is_checked) {
  using Base = ColumnType::Base;
  if (before.kind != after.kind) return false;
  // A NULL becomes a zero; in a TIMESTAMP, the time, and that without complaint.
  if (before.nullable && !after.nullable && (!is_checked || after.kind == Kind::timestamp)) return false;
  if (before.type == after.type && before.charset == after.charset) return true;
  if (after.kind == Kind::text) return keeps_text(before, after, is_checked);
  const ColumnType from = ColumnType::parse(before.type);
  const ColumnType to = ColumnType::parse(after.type);
  if (to.base == Base::binary && from.base != Base::geometry) return capacity(after) >= capacity(before);
  if (from.base != to.base) return false;
  switch (from.base) {
    case Base::integer:
      return is_checked ||
             (keeps_sign(from, to) && to.length >= from.length + (from.is_unsigned == to.is_unsigned ? 0 : 1));
    case Base::decimal:
      return from.scale == to.scale && (is_checked || (keeps_sign(from, to) && to.length >= from.length));
    case Base::float32:
    case Base::float64: return to.length == 0 && keeps_sign(from, to);
    case Base::bit: return to.length >= from.length;
    case Base::year:
    case Base::geometry: return true;
    default: return from.length == to.length;
  }
}

}  // namespace tailrace::mysql::ddl
