#include "strategies/log/postgres/layout.h"

#include "core/packing.h"
#include "core/text.h"
#include "tailrace/error.h"

namespace tailrace::postgres {

std::string Layout::encode() const {
  Packer out;
  out.signed_number(last_number).flag(is_partitioned).number(key).text(membership).number(attributes.size());
  for (const Attribute& column : attributes) {
    out.signed_number(column.number).number(column.type).signed_number(column.modifier).number(column.version);
    out.number(column.expression).flag(column.is_logged).text(column.withheld_as);
    out.name(column.withheld_in);
  }
  out.number(heaps.size());
  for (const auto& [oid, heap] : heaps) out.number(oid).number(heap.file).text(heap.link);
  for (const std::string& part : type_parts) out.text(part);
  return to_hex(out.bytes());
}

Layout Layout::decode(std::string_view text) {
  const std::string bytes = bytes_of_note(text);
  Unpacker in(bytes);
  const auto id = [&] { return static_cast<std::uint32_t>(in.number()); };
  const auto integer = [&] { return static_cast<std::int32_t>(in.signed_number()); };
  const auto string = [&] { return std::string(in.text()); };
  Layout layout{.last_number = integer(), .is_partitioned = in.flag(), .key = id(), .membership = string()};
  for (std::uint64_t left = in.number(); left > 0; --left) {
    Attribute column{.number = integer(),
                     .type = id(),
                     .modifier = integer(),
                     .version = id(),
                     .expression = id(),
                     .is_logged = in.flag(),
                     .withheld_as = string()};
    column.withheld_in = {.db = string(), .table = string(), .schema = string()};
    layout.attributes.push_back(std::move(column));
  }
  for (std::uint64_t left = in.number(); left > 0; --left) {
    const Oid oid = id();
    layout.heaps[oid] = {.file = id(), .link = string()};
  }
  while (!in.at_end()) layout.type_parts.insert(string());
  return layout;
}

std::string bytes_of_note(std::string_view text) {
  std::optional<std::string> bytes = from_hex(text);
  if (!bytes) throw Error(ErrorKind::data_loss, "a note in the stored position is damaged");
  return std::move(*bytes);
}

}  // namespace tailrace::postgres
