#include "strategies/timestamp/settings.h"

#include <type_traits>

#include "core/packing.h"

namespace tailrace::timestamp {
namespace {

void for_each_option(const auto& use) {
  use(&Options::column);
  use(&Options::soft_delete);
  use(&Options::hard_deletes);
  use(&Options::zone);
  use(&Options::unit);
  use(&Options::overlap);
  use(&Options::sweep_interval);
}

template <typename Type>
void pack_option(Packer& out, const std::optional<Type>& option) {
  out.flag(option.has_value());
  if (!option) return;
  if constexpr (std::is_same_v<Type, std::string>) {
    out.text(*option);
  } else if constexpr (std::is_same_v<Type, Duration>) {
    out.signed_number(option->count());
  } else {
    out.number(static_cast<std::uint64_t>(*option));
  }
}

template <typename Type>
void unpack_option(Unpacker& in, std::optional<Type>& option) {
  if (!in.flag()) return;
  if constexpr (std::is_same_v<Type, std::string>) {
    option = std::string(in.text());
  } else {
    option = static_cast<Type>(in.signed_number());
  }
}

void pack_options(Packer& out, const Options& options) {
  for_each_option([&](auto key) { pack_option(out, options.*key); });
}

Options unpack_options(Unpacker& in) {
  Options options;
  for_each_option([&](auto key) { unpack_option(in, options.*key); });
  return options;
}

}  // namespace

std::string Settings::packed() const {
  Packer out;
  pack_options(out, all);
  for (const auto& [pattern, options] : tables) pack_options(out.text(pattern.text()), options);
  return out.bytes();
}

Settings Settings::unpack(std::string_view bytes) {
  Unpacker in(bytes);
  Settings settings{.all = unpack_options(in)};
  while (!in.at_end()) {
    TablePattern pattern(in.text(), "");
    settings.tables.emplace_back(std::move(pattern), unpack_options(in));
  }
  return settings;
}

Options Settings::of(const TableName& table) const {
  Options options = all;
  for (const bool literal : {false, true}) {
    for (const auto& [pattern, own] : tables) {
      if (!pattern.matches(table) || pattern.literal().has_value() != literal) continue;
      for_each_option([&, &from = own](auto key) {
        if (from.*key) options.*key = from.*key;
      });
    }
  }
  return options;
}

}  // namespace tailrace::timestamp
