#include "strategies/log/mysql/ddl/definition_codec.h"

#include <nlohmann/json.hpp>

#include "core/text.h"
#include "sql/mysql/column_type.h"
#include "strategies/log/mysql/character_sets.h"
#include "tailrace/error.h"

namespace tailrace::mysql::ddl {
namespace {

using Json = nlohmann::json;

// Each of these hands `field` the members that are stored as they are, with their names.
void column_fields(auto& column, const auto& field) {
  field("name", column.column.name);
  field("type", column.column.type);
  field("nullable", column.column.nullable);
  field("collation", column.column.collation);
  field("generated", column.generated);
  field("auto_increment", column.auto_increment);
  field("ends_period", column.ends_period);
  field("first_name", column.first_name);
  field("added", column.is_added);
}

void part_fields(auto& part, const auto& field) {
  field("column", part.column);
  field("prefix", part.prefix);
  field("descending", part.descending);
}

void index_fields(auto& index, const auto& field) {
  field("name", index.name);
  field("unique", index.unique);
  field("hashed", index.hashed);
  field("implied", index.implied);
  field("name_derived", index.name_derived);
}

void table_fields(auto& table, const auto& field) {
  field("engine", table.engine);
  field("collation", table.collation);
  field("versioned", table.versioned);
  field("faithful_copy", table.is_faithful_copy);
}

auto writing(Json& json) {
  json = Json::object();
  return [&json]<typename Member>(const char* name, const Member& member) {
    if (member != Member()) json[name] = member;
  };
}

auto reading(const Json& json) {
  return [&json]<typename Member>(const char* name, Member& member) { member = json.value(name, Member()); };
}

ColumnDefinition column_from(const Json& json) {
  ColumnDefinition column;
  column_fields(column, reading(json));
  column.column.kind = ColumnType::parse(column.column.type).kind();
  column.column.charset = charset_of(column.column.collation);
  if (!json.contains("fill")) return column;
  column.fill = Fill{.is_null = json["fill"].is_null()};
  if (!column.fill->is_null) column.fill->field = from_hex(json["fill"].get<std::string>()).value_or("");
  return column;
}

}  // namespace

std::string encode(const Definition& table) {
  Json json;
  table_fields(table, writing(json));
  json["columns"] = json["indexes"] = Json::array();
  for (const ColumnDefinition& column : table.columns) {
    Json& entry = json["columns"].emplace_back();
    column_fields(column, writing(entry));
    if (column.fill) entry["fill"] = column.fill->is_null ? Json() : Json(to_hex(column.fill->field));
  }
  for (const IndexDefinition& index : table.indexes) {
    Json& entry = json["indexes"].emplace_back();
    index_fields(index, writing(entry));
    for (const IndexDefinition::Part& part : index.parts) part_fields(part, writing(entry["parts"].emplace_back()));
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Definition decode(const TableName& name, std::string_view text) {
  try {
    const Json json = Json::parse(text);
    Definition table{.name = name};
    table_fields(table, reading(json));
    for (const Json& column : json.at("columns")) table.columns.push_back(column_from(column));
    for (const Json& entry : json.at("indexes")) {
      IndexDefinition& index = table.indexes.emplace_back();
      index_fields(index, reading(entry));
      for (const Json& part : entry.at("parts")) part_fields(index.parts.emplace_back(), reading(part));
    }
    return table;
  } catch (const Json::exception&) {
    throw Error(ErrorKind::data_loss, "the stored schema history of " + name.text() + " is damaged");
  }
}

}  // namespace tailrace::mysql::ddl
