#include "tests/support/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <unordered_set>

#include "core/text.h"

namespace tailrace::test {
namespace {

using Json = nlohmann::ordered_json;

void require(bool holds, std::string_view what, const Event& event) {
  if (!holds) throw std::runtime_error(fmt::format("{}: {:.600}", what, event.line));
}

// Rows by their key. In a table without one, a row is its own.
class Replica {
 public:
  void apply(const Event& event) {
    if (event.op == "t") rows_.clear();
    if (event.op == "u" || event.op == "d") remove(event);
    if (event.op != "r" && event.op != "c" && event.op != "u") return;
    if (event.key != "null") rows_.erase(event.key);
    rows_.emplace(event.key != "null" ? event.key : event.after, event.after);
  }

  [[nodiscard]] std::multiset<std::string> rows() const {
    std::multiset<std::string> all;
    for (const auto& [key, row] : rows_) all.insert(row);
    return all;
  }

 private:
  void remove(const Event& event) {
    Json key = Json::parse(event.key);
    if (!key.is_null()) {
      const Json before = Json::parse(event.before);
      for (auto column = key.begin(); column != key.end(); ++column) *column = before.at(column.key());
    }
    const auto found = rows_.find(key.is_null() ? event.before : key.dump());
    require(found != rows_.end() || !key.is_null(), "no row equals `before`", event);
    if (found == rows_.end()) return;  // The snapshot has not come to it.
    require(found->second == event.before, "`before` is not the row as last sent, " + found->second.substr(0, 300),
            event);
    rows_.erase(found);
  }

  std::multimap<std::string, std::string> rows_;
};

// Whole numbers may be written with or without a point.
void settle_numbers(Json& json) {
  if (json.is_structured()) {
    for (Json& element : json) settle_numbers(element);
  } else if (json.is_number_float()) {
    const auto number = json.get<double>();
    if (std::abs(number) < 1e18 && std::trunc(number) == number) json = static_cast<std::int64_t>(number);
  }
}

std::string compact(Json json) {
  settle_numbers(json);
  return json.dump();
}

Json shortest_float(float number) {
  std::array<char, 32> text{};
  return Json::parse(text.data(), std::to_chars(text.begin(), text.end(), number, std::chars_format::scientific).ptr);
}

bool is_binary(std::string_view type) {
  return std::ranges::any_of(std::array{"binary", "blob", "geom", "point", "linestring", "polygon"},
                             [&](const char* part) { return contains(type, part); });
}

bool is_integer(std::string_view type) {
  return (type.ends_with("int") && !is_binary(type)) || type == "bit" || type == "year";
}

std::string expression_for(const std::string& name, const std::string& type) {
  if (is_integer(type)) return name + " + 0";
  if (type == "float" || type == "double") return name + " + 0e0";
  if (type == "vector") return "HEX(" + name + ")";
  if (is_binary(type)) return "REPLACE(TO_BASE64(" + name + "), '\\n', '')";
  std::string text = "CAST(" + name + " AS CHAR CHARACTER SET utf8mb4)";
  if (type != "datetime" && type != "timestamp") return text;
  return fmt::format("CONCAT(REPLACE({}, ' ', 'T'), '{}')", text, type == "timestamp" ? "Z" : "");
}

Json value_of(std::string_view field, const std::string& type) {
  if (field.data() == nullptr) return {};
  if (is_integer(type) || type == "double") return Json::parse(field);
  if (type == "float") return shortest_float(static_cast<float>(Json::parse(field).get<double>()));
  if (type != "vector") return field;
  const std::string bytes = from_hex(field).value_or("");
  std::vector<float> numbers(bytes.size() / sizeof(float));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  Json elements = Json::array();
  for (const float number : numbers) elements.push_back(shortest_float(number));
  return elements;
}

}  // namespace

Events parse_events(std::string_view lines) {
  Events events;
  if (lines.empty()) return events;
  if (!lines.ends_with('\n')) throw std::runtime_error("the last line is torn");
  for (const std::string_view line : split(lines.substr(0, lines.size() - 1), '\n')) {
    Json json = Json::parse(line);
    const Json& source = json.at("source");
    events.push_back({.id = json.at("id"),
                      .seq = json.at("seq"),
                      .op = json.at("op"),
                      .table = source.at("table"),
                      .ts_ms = source.at("ts_ms"),
                      .tx = source.at("tx").is_null() ? "" : source.at("tx").get<std::string>(),
                      .key = compact(std::move(json.at("key"))),
                      .before = compact(std::move(json.at("before"))),
                      .after = compact(std::move(json.at("after"))),
                      .line = std::string(line)});
  }
  return events;
}

std::string ops_of(const Events& events) {
  std::string ops;
  for (const Event& event : events) ops += (ops.empty() ? "" : " ") + event.op;
  return ops;
}

std::vector<std::string> afters_of(const Events& events, std::string_view op) {
  std::vector<std::string> images;
  for (const Event& event : events) {
    if (event.op == op) images.push_back(event.after);
  }
  return images;
}

std::string json_at(const std::string& json, const std::string& pointer) {
  return Json::parse(json).at(Json::json_pointer(pointer)).dump();
}

Tables replay(const Events& events) {
  std::map<std::string, Replica> replicas;
  std::unordered_set<std::string> ids;
  std::uint64_t last_seq = 0;
  for (const Event& event : events) {
    require(ids.insert(event.id).second, "an id repeats", event);
    require(event.seq > last_seq && event.seq < 1ULL << 53U, "seq does not rise", event);
    last_seq = event.seq;
    require(event.op == "ddl" || replicas.contains(event.table), "no ddl has described the table", event);
    replicas[event.table].apply(event);
    if (event.op == "ddl" && json_at(event.line, "/schema") == "null") replicas.erase(event.table);
  }
  Tables tables;
  for (const auto& [name, replica] : replicas) {
    if (auto rows = replica.rows(); !rows.empty()) tables[name] = std::move(rows);
  }
  return tables;
}

Tables select_all(mysql::Session& session, const std::string& db) {
  Tables tables;
  for (const auto& table : session.query("SHOW FULL TABLES FROM " + mysql::quote_name(db)).rows) {
    if (table[1] == "VIEW" || table[1] == "SEQUENCE") continue;
    const std::string name = mysql::quote_name(TableName{.db = db, .table = table[0]});
    std::vector<std::string> columns;
    std::vector<std::string> types;
    std::vector<std::string> expressions;
    for (const auto& column : session.query("SHOW COLUMNS FROM " + name).rows) {
      columns.push_back(column[0]);
      types.push_back(column[1].substr(0, column[1].find_first_of("( ")));
      expressions.push_back(expression_for(mysql::quote_name(column[0]), types.back()));
    }
    session.stream(fmt::format("SELECT {} FROM {}", join(expressions, ", "), name));
    for (auto fields = session.next_row(); !fields.empty(); fields = session.next_row()) {
      Json row;
      for (std::size_t i = 0; i < fields.size(); ++i) row[columns[i]] = value_of(fields[i], types[i]);
      tables[table[0]].insert(compact(std::move(row)));
    }
  }
  return tables;
}

std::string difference(const Tables& got, const Tables& wanted) {
  const auto first_only_in = [](const Tables& these, const Tables& those) -> std::string {
    for (const auto& [table, rows] : these) {
      const auto other = those.find(table);
      for (const std::string& row : rows) {
        if (other == those.end() || other->second.count(row) < rows.count(row))
          return fmt::format("{} {:.1500}", table, row);
      }
    }
    return "nothing";
  };
  if (got == wanted) return {};
  return fmt::format("missing: {}\nunexpected: {}", first_only_in(wanted, got), first_only_in(got, wanted));
}

}  // namespace tailrace::test
