// The diffs are applied to the text, whose form is fixed: ", " between elements, ": " after a key, and an object's keys
// ordered by their length and then by their bytes.

#include "strategies/log/mysql/json_diff.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/text.h"
#include "strategies/log/mysql/bytes.h"

namespace tailrace::mysql {
namespace {

enum class DiffOperation : std::uint8_t { replace, insert, remove };

// One step of a path: .key, ."key", [3], [last] or [last-3].
struct Leg {
  std::optional<std::string> key;
  std::size_t index = 0;
  bool from_end = false;
};

// Of an object or an array, as offsets in the document.
struct Element {
  std::size_t start = 0;  // Of its key, if it has one.
  std::size_t value = 0;
  std::size_t end = 0;
};

// `at` is the opening quote. Returns the offset after the closing one.
std::size_t string_end(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\') ++at;
  }
  if (at >= text.size()) damaged("a JSON path has an open quote");
  return at + 1;
}

// The server escapes only quotes, backslashes and control characters.
std::string unquoted(std::string_view quoted) {
  constexpr std::string_view letters = "bfnrt";
  constexpr std::string_view controls = "\b\f\n\r\t";
  std::string text;
  for (Bytes in(quoted.substr(1, quoted.size() - 2)); !in.empty();) {
    const bool escaped = in.rest().front() == '\\';
    const char c = in.take(escaped ? 2 : 1).back();
    if (escaped && c == 'u') {
      text += from_hex(in.take(4).substr(2)).value_or("");
    } else {
      text += escaped && contains(letters, {&c, 1}) ? controls[letters.find(c)] : c;
    }
  }
  return text;
}

Leg take_leg(Bytes& path) {
  const char kind = path.take<char>();
  const std::string_view rest = path.rest();
  if (kind == '.' && rest.starts_with('"')) return {.key = unquoted(path.take(string_end(rest, 0)))};
  if (kind == '.') return {.key = std::string(path.take(std::min(rest.size(), rest.find_first_of(".["))))};
  const std::string_view index = path.take(rest.find(']'));
  path.take(1);
  if (index == "last") return {.from_end = true};
  const bool from_end = index.starts_with("last-");
  const auto number = parse_number<std::size_t>(index.substr(from_end ? 5 : 0));
  if (kind != '[' || !number) damaged("a JSON path is malformed");
  return {.index = *number, .from_end = from_end};
}

// Of the container that starts at `at`.
std::vector<Element> elements_of(std::string_view text, std::size_t at) {
  const bool is_object = text[at++] == '{';
  std::vector<Element> elements;
  while (text[at] != '}' && text[at] != ']') {
    if (!elements.empty()) at += 2;
    Element element{.start = at, .value = is_object ? string_end(text, at) + 2 : at};
    at = element.value;
    for (std::size_t depth = 0; depth > 0 || (text[at] != ',' && text[at] != '}' && text[at] != ']');) {
      if (text[at] == '{' || text[at] == '[') ++depth;
      if (text[at] == '}' || text[at] == ']') --depth;
      at = text[at] == '"' ? string_end(text, at) : at + 1;
    }
    element.end = at;
    elements.push_back(element);
  }
  return elements;
}

// Where the leg's element is or would be, and whether it is there.
std::pair<std::size_t, bool> place_of(const Leg& leg, std::string_view text, const std::vector<Element>& elements) {
  if (!leg.key) {
    if (leg.index >= elements.size()) return {leg.from_end ? 0 : elements.size(), false};
    return {leg.from_end ? elements.size() - 1 - leg.index : leg.index, true};
  }
  const std::string& wanted = *leg.key;
  const auto key_of = [&](const Element& e) { return unquoted(text.substr(e.start, e.value - 2 - e.start)); };
  const auto place = std::ranges::partition_point(elements, [&](const Element& element) {
    const std::string key = key_of(element);
    return key.size() != wanted.size() ? key.size() < wanted.size() : key < wanted;
  });
  return {static_cast<std::size_t>(place - elements.begin()), place != elements.end() && key_of(*place) == wanted};
}

void insert_element(std::string& text, std::size_t container, const std::vector<Element>& elements, std::size_t place,
                    const std::string& element) {
  if (place > 0) {
    text.insert(elements[place - 1].end, ", " + element);
  } else {
    text.insert(container + 1, elements.empty() ? element : element + ", ");
  }
}

void remove_element(std::string& text, const std::vector<Element>& elements, std::size_t place) {
  const std::size_t from = place > 0 ? elements[place - 1].end : elements[place].start;
  const std::size_t to = place == 0 && elements.size() > 1 ? elements[1].start : elements[place].end;
  text.erase(from, to - from);
}

std::string key_prefix(const Leg& leg) {
  if (!leg.key) return {};
  Buffer quoted;
  write_json_string(*leg.key, quoted);
  return std::string(quoted.view()) + ": ";
}

bool apply_diff(DiffOperation operation, Bytes path, std::string_view value, std::string& text) {
  if (path.take<char>() != '$') damaged("a JSON path is malformed");
  for (std::size_t container = 0; !path.empty();) {
    const Leg leg = take_leg(path);
    if (text[container] != (leg.key ? '{' : '[')) return false;
    const std::vector<Element> elements = elements_of(text, container);
    const auto [place, is_there] = place_of(leg, text, elements);
    if (path.empty() && operation == DiffOperation::insert) {
      if (leg.key && is_there) return false;
      insert_element(text, container, elements, place, key_prefix(leg).append(value));
      return true;
    }
    if (!is_there) return false;
    container = elements[place].value;
    if (!path.empty()) continue;
    if (operation == DiffOperation::remove) {
      remove_element(text, elements, place);
    } else {
      text.replace(container, elements[place].end - container, value);
    }
    return true;
  }
  return false;
}

}  // namespace

// Each is an operation, a path and, unless it removes, a value in the binary form.
bool apply_json_diffs(std::string_view diffs, JsonStyle style, std::string& document) {
  Buffer value;
  for (Bytes in(diffs); !in.empty(); value.clear()) {
    const auto operation = in.take<DiffOperation>();
    if (operation > DiffOperation::remove) damaged("a JSON diff has an unknown operation");
    const Bytes path(in.take(in.take_packed()));
    if (operation != DiffOperation::remove) write_json_text(in.take(in.take_packed()), style, value);
    if (!apply_diff(operation, path, value.view(), document)) return false;
  }
  return true;
}

}  // namespace tailrace::mysql
