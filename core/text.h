#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace {

// What `spell` gives for each of `items`, joined.
template <typename Items, typename Spell>
[[nodiscard]] std::string join_each(const Items& items, std::string_view separator, const Spell& spell) {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) joined.append(std::exchange(before, separator)).append(spell(item));
  return joined;
}

// `text` between two of `mark`, with each of the characters in `doubled` written twice.
[[nodiscard]] std::string enclosed(std::string_view text, char mark, std::string_view doubled);

// Case is that of ASCII letters, whatever the locale.
[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] bool equal_ignoring_case(std::string_view a, std::string_view b);

[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

[[nodiscard]] inline bool is_digits(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

// Removes `mark` from the start, if it is there.
inline bool take_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

[[nodiscard]] bool is_ascii(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::string join(std::span<const std::string> parts, std::string_view separator);

[[nodiscard]] std::string to_hex(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_hex(std::string_view hex);

// Writes base64_size() characters and returns their end.
char* write_base64(char* out, std::string_view bytes);
[[nodiscard]] constexpr std::size_t base64_size(std::size_t bytes) { return (bytes + 2) / 3 * 4; }

// Puts U+FFFD in place of every byte that is not part of a well-formed character.
[[nodiscard]] std::string to_valid_utf8(std::string_view text);

// For a terminal or a log: control characters, which a table's name may hold, are spelled out.
[[nodiscard]] std::string printable(std::string_view text, bool keep_newlines = true);

// With an IPv6 address in brackets.
[[nodiscard]] std::string host_and_port(std::string_view host, std::uint16_t port);

// "1 table", "2 tables".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

// `*` matches any run, `?` one character, and a backslash makes the next character literal.
[[nodiscard]] bool glob_matches(std::string_view pattern, std::string_view text);
// The one text that the pattern matches, if it has no wildcard.
[[nodiscard]] std::optional<std::string> glob_literal(std::string_view pattern);

// The candidate that the fewest edits turn `word` into.
[[nodiscard]] std::string nearest(std::string_view word, std::span<const std::string> candidates);

// `text` as one word of a shell command, for remedies that people will paste.
[[nodiscard]] std::string shell_word(std::string_view text);

// Empty unless the whole text is a number that fits.
template <typename Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

}  // namespace tailrace
