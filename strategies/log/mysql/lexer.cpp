#include "strategies/log/mysql/lexer.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace tailrace::mysql {
namespace {

constexpr std::uint64_t ansi_quotes_mode = 1U << 2U;
constexpr std::uint64_t no_backslash_escapes_mode = 1U << 20U;

bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }

bool is_word_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) >= 0x80;
}

void skip_past(std::string_view& text, std::string_view end, std::size_t from = 0) {
  const std::size_t at = text.find(end, from);
  text.remove_prefix(at == std::string_view::npos ? text.size() : at + end.size());
}

}  // namespace

bool Token::is(std::string_view keyword) const {
  return (type == Type::word || type == Type::symbol) && equal_ignoring_case(text, keyword);
}

Lexer::Lexer(std::string_view sql, Syntax syntax)
    : rest_(sql),
      is_mariadb_(syntax.is_mariadb),
      ansi_quotes_((syntax.sql_mode & ansi_quotes_mode) != 0),
      backslash_escapes_((syntax.sql_mode & no_backslash_escapes_mode) == 0),
      next_(scan()) {}

Token Lexer::take() { return std::exchange(next_, scan()); }

bool Lexer::accept(std::string_view keyword) {
  if (!next_.is(keyword)) return false;
  take();
  return true;
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    if (is_blank(rest_.front())) {
      rest_.remove_prefix(1);
    } else if (rest_.front() == '#' || (rest_.starts_with("--") && (rest_.size() == 2 || is_blank(rest_[2])))) {
      skip_past(rest_, "\n");
    } else if (rest_.starts_with("/*!") || (is_mariadb_ && rest_.starts_with("/*M!"))) {
      // The server blanks out the ! of a comment that it skipped, so what still has one was run.
      skip_past(rest_, "!");
      const std::size_t digits = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
      if (digits >= 5) rest_.remove_prefix(std::min<std::size_t>(digits, 6));
      in_executed_comment_ = true;
    } else if (rest_.starts_with("/*")) {
      skip_past(rest_, "*/", 2);
    } else if (in_executed_comment_ && rest_.starts_with("*/")) {
      rest_.remove_prefix(2);
      in_executed_comment_ = false;
    } else {
      return;
    }
  }
}

Token Lexer::scan() {
  skip_blanks();
  if (rest_.empty()) return {};
  const char first = rest_.front();
  if (first == '`' || first == '"' || first == '\'') return scan_quoted(first);
  const auto word_size = static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_word_part) - rest_.begin());
  Token token{.type = word_size > 0 ? Token::Type::word : Token::Type::symbol,
              .text = std::string(rest_.substr(0, std::max<std::size_t>(word_size, 1)))};
  rest_.remove_prefix(token.text.size());
  return token;
}

Token Lexer::scan_quoted(char quote) {
  const bool is_name = quote == '`' || (quote == '"' && ansi_quotes_);
  Token token{.type = is_name ? Token::Type::name : Token::Type::string};
  std::size_t i = 1;
  for (; i < rest_.size(); ++i) {
    const bool doubled = rest_[i] == quote && i + 1 < rest_.size() && rest_[i + 1] == quote;
    if (rest_[i] == quote && !doubled) break;
    if (is_name) token.text += rest_[i];
    if (doubled || (rest_[i] == '\\' && !is_name && backslash_escapes_)) ++i;
  }
  rest_.remove_prefix(std::min(i + 1, rest_.size()));
  return token;
}

}  // namespace tailrace::mysql
