#include "strategies/log/mysql/lexer.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace tailrace::mysql {
namespace {

bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }

bool is_word_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) >= 0x80;
}

std::size_t after_digits(std::string_view text, std::size_t from) {
  return std::min(text.find_first_not_of("0123456789", from), text.size());
}

void append_escaped(std::string& text, char c) {
  constexpr std::string_view letters = "0bnrtZ";
  constexpr std::string_view meanings("\0\b\n\r\t\x1a", 6);
  if (c == '%' || c == '_') text += '\\';  // These are escapes only to LIKE.
  text += letters.find(c) == std::string_view::npos ? c : meanings[letters.find(c)];
}

}  // namespace

bool Token::is(std::string_view keyword) const {
  return (type == Type::word || type == Type::symbol) && equal_ignoring_case(text, keyword);
}

bool Token::is(Keywords keywords) const {
  return std::ranges::any_of(keywords, [&](std::string_view keyword) { return is(keyword); });
}

Token Lexer::peek_second() const { return Lexer(*this).scan(); }

Token Lexer::take() { return std::exchange(next_, scan()); }

bool Lexer::accept(std::string_view keyword) { return accept({keyword}); }

bool Lexer::accept(Keywords keywords) {
  if (!next_.is(keywords)) return false;
  take();
  return true;
}

bool Lexer::accept_condition() {
  if (!accept("IF")) return false;
  accept("NOT");
  accept("EXISTS");
  return true;
}

bool Lexer::accept_brackets() {
  if (!accept("(")) return false;
  skip_to({")"});
  take();
  return true;
}

void Lexer::skip_all(Keywords keywords) {
  while (next_.is(keywords)) take();
}

bool Lexer::skip_to(Keywords keywords) {
  for (int depth = 0; !at_end(); take()) {
    if (depth == 0 && next_.is(keywords)) return true;
    if (next_.is("(")) ++depth;
    if (next_.is(")")) --depth;
  }
  return false;
}

void Lexer::skip_past(std::string_view end, std::size_t from) {
  const std::size_t found = sql_.find(end, at_ + from);
  at_ = found == std::string_view::npos ? sql_.size() : found + end.size();
}

void Lexer::skip_blanks() {
  for (std::string_view text = rest(); !text.empty(); text = rest()) {
    if (is_blank(text.front())) {
      ++at_;
    } else if (text.front() == '#' || (text.starts_with("--") && (text.size() == 2 || is_blank(text[2])))) {
      skip_past("\n");
    } else if (text.starts_with("/*!") || (syntax_.is_mariadb && text.starts_with("/*M!"))) {
      // The server blanks out the ! of a comment that it skipped, so what still has one was run.
      skip_past("!");
      if (const std::size_t digits = after_digits(rest(), 0); digits >= 5) at_ += std::min<std::size_t>(digits, 6);
      in_executed_comment_ = true;
    } else if (text.starts_with("/*")) {
      skip_past("*/", 2);
    } else if (in_executed_comment_ && text.starts_with("*/")) {
      at_ += 2;
      in_executed_comment_ = false;
    } else {
      return;
    }
  }
}

// A name may start with digits, and after a dot it may have nothing else.
std::size_t Lexer::number_size() const {
  const std::string_view text = rest();
  const char before = at_ == 0 ? ' ' : sql_[at_ - 1];
  if (before == '.' || (text.front() == '.' && (is_word_part(before) || before == '`' || before == '"'))) return 0;
  std::size_t size = after_digits(text, 0);
  const bool has_point = text.substr(size).starts_with('.');
  if (has_point) size = after_digits(text, size + 1);
  if (size == (has_point ? 1 : 0)) return 0;
  if (text.substr(size).starts_with('e') || text.substr(size).starts_with('E')) {
    const std::string_view after = text.substr(size + 1);
    const std::size_t sign = after.starts_with('-') || after.starts_with('+') ? 1 : 0;
    if (const std::size_t end = after_digits(after, sign); end > sign) return size + 1 + end;
  }
  return has_point || size == text.size() || !is_word_part(text[size]) ? size : 0;
}

Token Lexer::scan() {
  skip_blanks();
  const std::string_view text = rest();
  if (text.empty()) return {};
  if (text.front() == '`' || text.front() == '"' || text.front() == '\'') return scan_quoted(text.front());
  Token token{.type = Token::Type::number};
  std::size_t size = number_size();
  if (size == 0) {
    size = static_cast<std::size_t>(std::ranges::find_if_not(text, is_word_part) - text.begin());
    token.type = size > 0 ? Token::Type::word : Token::Type::symbol;
  }
  token.text = text.substr(0, std::max<std::size_t>(size, 1));
  at_ += token.text.size();
  return token;
}

Token Lexer::scan_quoted(char quote) {
  const bool is_name = quote == '`' || (quote == '"' && syntax_.has(Mode::ansi_quotes));
  const bool has_escapes = !is_name && !syntax_.has(Mode::no_backslash_escapes);
  Token token{.type = is_name ? Token::Type::name : Token::Type::string};
  for (++at_; at_ < sql_.size(); ++at_) {
    const char c = sql_[at_];
    const bool has_next = at_ + 1 < sql_.size();
    if (c == '\\' && has_escapes && has_next) {
      append_escaped(token.text, sql_[++at_]);
      continue;
    }
    if (c == quote && (!has_next || sql_[at_ + 1] != quote)) break;
    if (c == quote) ++at_;
    token.text += c;
  }
  at_ = std::min(at_ + 1, sql_.size());
  return token;
}

}  // namespace tailrace::mysql
