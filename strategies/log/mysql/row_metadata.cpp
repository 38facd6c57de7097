#include "strategies/log/mysql/row_metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/text.h"
#include "strategies/log/mysql/bytes.h"
#include "strategies/log/mysql/character_sets.h"
#include "strategies/log/mysql/ddl/column_types.h"

namespace tailrace::mysql {
namespace {

bool has_sign(WireType type) {
  using enum WireType;
  return type <= float64 || type == int64 || type == int24 || type == year || type == decimal;
}

bool is_string(WireType type) {
  using enum WireType;
  return type == varchar || type == blob || type == fixed_string || type == compressed_blob ||
         type == compressed_varchar || type == vector;
}

bool is_labelled(WireType type) { return type == WireType::enumeration || type == WireType::set; }

std::string_view take_text(Bytes& in) { return in.take(in.take_packed()); }

// As a statement would declare it, but for its character set and its length in characters.
ddl::ColumnSpec spec_of(const WireColumn& wire, std::size_t variety) {
  using enum WireType;
  static const std::map<WireType, const char*> plain = {
      {int8, "tinyint"},   {int16, "smallint"},   {int24, "mediumint"},
      {int32, "int"},      {int64, "bigint"},     {float32, "float"},
      {float64, "double"}, {year, "year"},        {date, "date"},
      {old_time, "time"},  {json, "json"},        {old_datetime, "datetime"},
      {set, "set"},        {enumeration, "enum"}, {old_timestamp, "timestamp"}};
  static const std::map<WireType, const char*> sized = {
      {time, "time"},       {datetime, "datetime"}, {timestamp, "timestamp"},       {bit, "bit"},
      {varchar, "varchar"}, {fixed_string, "char"}, {compressed_varchar, "varchar"}};
  constexpr std::array objects = {"tinytext", "text", "mediumtext", "longtext"};
  constexpr std::array geometries = {"geometry",   "point",           "linestring",   "polygon",
                                     "multipoint", "multilinestring", "multipolygon", "geometrycollection"};
  if (plain.contains(wire.type)) return {.type = plain.at(wire.type)};
  if (sized.contains(wire.type)) return {.type = sized.at(wire.type), .sizes = {wire.size}};
  if (wire.type == decimal) return {.type = "decimal", .sizes = {wire.size, wire.scale}};
  if (wire.type == geometry) return {.type = geometries.at(variety < geometries.size() ? variety : 0)};
  if (wire.type == vector) return {.type = "vector", .sizes = {static_cast<unsigned>(variety)}};
  if (wire.size < 1 || wire.size > objects.size()) damaged("a table map has a column of an impossible size");
  return {.type = objects.at(wire.size - 1)};
}

}  // namespace

RowMetadata::RowMetadata(const TableMapEvent& map, Dialect& dialect)
    : dialect_(dialect), wire_(map.columns().value_or(std::vector<WireColumn>())), columns_(wire_.size()) {
  if (wire_.empty())
    throw Error(ErrorKind::data_loss, "a table map has a column of a type that tailrace does not know");
  Bytes in(map.definition);
  take_text(in);  // The types,
  take_text(in);  // and their sizes.
  const std::string_view nullable = in.take((wire_.size() + 7) / 8);
  for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].nullable = bit_at(nullable, i);
  while (!in.empty()) {
    const unsigned type = in.take<std::uint8_t>();
    read_field(type, take_text(in));
  }
  Arena arena;
  for (Facts& facts : columns_) {
    Charset& charset = dialect_.spelling().charsets[std::string(charset_of(facts.collation))];
    for (std::string& label : facts.labels) label = to_valid_utf8(charset.to_utf8(label, arena));
  }
}

template <typename Filter>
std::vector<RowMetadata::Facts*> RowMetadata::columns_where(const Filter& filter) {
  std::vector<Facts*> chosen;
  for (std::size_t i = 0; i < wire_.size(); ++i) {
    if (filter(wire_[i].type)) chosen.push_back(&columns_[i]);
  }
  return chosen;
}

// A field has an entry for each column of the types that it concerns.
void RowMetadata::read_field(unsigned type, std::string_view value) {
  enum Field : std::uint8_t {
    signs = 1,
    usual_collation = 2,
    collations = 3,
    names = 4,
    set_labels = 5,
    enum_labels = 6,
    geometries = 7,
    key = 8,
    key_with_prefixes = 9,
    usual_label_collation = 10,
    label_collations = 11,
    dimensions = 13,
  };
  const auto of_type = [&](WireType wanted) { return columns_where([=](WireType other) { return other == wanted; }); };
  const auto has_charset = [&](WireType other) {
    return is_string(other) || (other == WireType::geometry && dialect_.is_mariadb());
  };
  Bytes in(value);
  switch (type) {
    case signs: {
      const std::vector<Facts*> numbers = columns_where(has_sign);
      const std::string_view bits = in.take((numbers.size() + 7) / 8);
      for (std::size_t i = 0; i < numbers.size(); ++i)
        numbers[i]->is_unsigned = bit_at(bits, i ^ 7U);  // High bit first.
      break;
    }
    case usual_collation:
    case collations: read_collations(columns_where(has_charset), type == usual_collation, value); break;
    case usual_label_collation:
    case label_collations: read_collations(columns_where(is_labelled), type == usual_label_collation, value); break;
    case names:
      for (Facts& facts : columns_) facts.name = to_valid_utf8(take_text(in));
      break;
    case set_labels:
    case enum_labels:
      for (Facts* facts : of_type(type == set_labels ? WireType::set : WireType::enumeration)) {
        for (std::uint64_t count = in.take_packed(); count > 0; --count) facts->labels.emplace_back(take_text(in));
      }
      break;
    case geometries:
    case dimensions:
      for (Facts* facts : of_type(type == geometries ? WireType::geometry : WireType::vector))
        facts->variety = in.take_packed();
      break;
    case key:
    case key_with_prefixes: read_key(type == key_with_prefixes, value); break;
    default: break;
  }
}

// One for each column; or the most common one, and then the others, each after its column's number.
void RowMetadata::read_collations(const std::vector<Facts*>& columns, bool has_default, std::string_view value) {
  Bytes in(value);
  const auto take_collation = [&] { return dialect_.collation(static_cast<unsigned>(in.take_packed())); };
  const std::string usual = has_default ? take_collation() : "";
  for (Facts* facts : columns) facts->collation = has_default ? usual : take_collation();
  while (has_default && !in.empty()) {
    const std::uint64_t number = in.take_packed();
    if (number >= columns.size()) damaged("a table map gives a character set to a column that it does not have");
    columns[number]->collation = take_collation();
  }
}

void RowMetadata::read_key(bool has_prefixes, std::string_view value) {
  for (Bytes in(value); !in.empty();) {
    const std::uint64_t number = in.take_packed();
    if (number >= columns_.size()) damaged("a table map has a key over a column that it does not have");
    key_.emplace_back(number, has_prefixes ? in.take_packed() : 0);
  }
}

bool RowMetadata::hides_a_type() const {
  for (std::size_t i = 0; i < wire_.size() && dialect_.is_mariadb(); ++i) {
    const bool has_the_size = wire_[i].type == WireType::fixed_string && (wire_[i].size == 4 || wire_[i].size == 16);
    if (has_the_size && columns_[i].collation == "binary") return true;
  }
  return false;
}

bool RowMetadata::allows(const Table& shape) const {
  for (std::size_t i = 0; i < std::min(wire_.size(), shape.columns.size()); ++i) {
    if (!shape.columns[i].hidden && !allows(shape.columns[i], i)) return false;
  }
  return true;
}

bool RowMetadata::allows(const Column& column, std::size_t number) const {
  using Base = ColumnType::Base;
  const Facts& facts = columns_[number];
  const WireColumn& wire = wire_[number];
  const ColumnType type = ColumnType::parse(column.type);
  if (!facts.name.empty() && facts.name != column.name) return false;
  if (type.base == Base::integer) return facts.is_unsigned.value_or(type.is_unsigned) == type.is_unsigned;
  if (type.base == Base::binary) return facts.collation.empty() || facts.collation == "binary";
  if (column.charset.empty() || column.charset == "binary") return true;
  const ddl::Flavor spelling{.is_mariadb = dialect_.is_mariadb()};
  if (!facts.collation.empty() && spelling.spelled(charset_of(facts.collation)) != spelling.spelled(column.charset))
    return false;
  if (wire.type == WireType::varchar || wire.type == WireType::fixed_string) return wire.size == ddl::capacity(column);
  return facts.labels.empty() || std::ranges::equal(facts.labels, type.labels, {}, as_catalog_shows, as_catalog_shows);
}

bool RowMetadata::spell_out_labels(Definition& table) const {
  bool changed = false;
  for (std::size_t i = 0; i < std::min(columns_.size(), table.columns.size()); ++i) {
    Column& column = table.columns[i].column;
    const std::vector<std::string>& labels = columns_[i].labels;
    if (labels.empty() || column.charset == "binary" || labels == ColumnType::parse(column.type).labels) continue;
    column.type = ddl::type_with_labels(wire_[i].type == WireType::set ? "set" : "enum", labels);
    changed = true;
  }
  return changed;
}

std::optional<std::string> RowMetadata::charset_of_column(const Column& column, std::size_t number) const {
  if (gives_charset(number)) return std::string(charset_of(columns_[number].collation));
  const WireColumn& wire = wire_[number];
  const unsigned length = ColumnType::parse(column.type).length;
  if ((wire.type != WireType::varchar && wire.type != WireType::fixed_string) || length == 0) return std::nullopt;
  if (wire.size == length) return "latin1";
  return wire.size == 3 * length ? dialect_.flavor().spelled("utf8") : "utf8mb4";
}

Column RowMetadata::column(std::size_t number) const {
  const Facts& facts = columns_[number];
  const WireColumn& wire = wire_[number];
  ddl::ColumnSpec spec = spec_of(wire, facts.variety);
  spec.name = facts.name.empty() ? fmt::format("@{}", number + 1) : facts.name;
  spec.nullable = facts.nullable;
  spec.is_unsigned = facts.is_unsigned.value_or(false);
  spec.compressed = wire.type == WireType::compressed_blob || wire.type == WireType::compressed_varchar;
  // Where the log does not say, short strings are mostly text and long ones may be anything.
  const std::string guess = spec.type.ends_with("text") ? "binary" : "utf8mb4_bin";
  const std::string& collation = facts.collation.empty() ? guess : facts.collation;
  if (spec.type.ends_with("char") && !facts.collation.empty()) spec.sizes[0] /= character_width(charset_of(collation));
  if (spec.type == "varchar" && facts.collation.empty()) spec.sizes[0] /= 4;
  const ddl::Flavor& flavor = dialect_.flavor();
  Column column = ddl::resolve(spec, collation, {.flavor = flavor});
  if (is_labelled(wire.type))
    column.type = facts.labels.empty() ? spec.type : ddl::type_with_labels(spec.type, facts.labels);
  return column;
}

Definition RowMetadata::definition(const TableName& name) const {
  Definition table{.name = name, .engine = "innodb"};
  for (std::size_t i = 0; i < wire_.size(); ++i) table.columns.push_back({.column = column(i)});
  IndexDefinition key{.name = std::string(IndexDefinition::primary), .unique = true};
  for (const auto& [number, prefix] : key_) key.parts.push_back({.column = columns_[number].name, .prefix = prefix});
  // MariaDB's own columns come last.
  const auto ends_with = [&](std::string_view start, std::string_view type) {
    const Column& last = table.columns.back().column;
    return dialect_.is_mariadb() && table.columns.size() > 1 && last.name.starts_with(start) &&
           last.type.starts_with(type);
  };
  for (; ends_with("DB_ROW_HASH_", "bigint"); table.columns.pop_back()) table.indexes.push_back({.hashed = true});
  if (table.columns.size() > 2 && ends_with("row_end", "timestamp(6)") &&
      table.columns[table.columns.size() - 2].column.name == "row_start") {
    table.versioned = true;
    table.columns.resize(table.columns.size() - 2);
    std::erase_if(key.parts, [](const IndexDefinition::Part& part) { return part.column == "row_end"; });
  }
  if (!key.parts.empty()) table.indexes.insert(table.indexes.begin(), std::move(key));
  return table;
}

}  // namespace tailrace::mysql
