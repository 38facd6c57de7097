#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tailrace::mysql {

struct Token {
  enum class Type : std::uint8_t { end, word, name, string, symbol };

  Type type = Type::end;
  std::string text;  // A quoted name without its quotes. Empty for a string.

  // An unquoted word or a symbol, compared without case.
  [[nodiscard]] bool is(std::string_view keyword) const;
  [[nodiscard]] bool is_identifier() const { return type == Type::word || type == Type::name; }
};

// What decides how a statement's text is split.
struct Syntax {
  std::uint64_t sql_mode = 0;
  bool is_mariadb = false;
};

// Splits a logged statement in UTF-8 into tokens, as the session that ran it did. It reads no further than it is asked.
class Lexer {
 public:
  Lexer(std::string_view sql, Syntax syntax);

  [[nodiscard]] const Token& peek() const { return next_; }
  [[nodiscard]] bool at_end() const { return next_.type == Token::Type::end; }
  Token take();
  // Takes the next token if it is this keyword.
  bool accept(std::string_view keyword);

 private:
  void skip_blanks();
  [[nodiscard]] Token scan();
  [[nodiscard]] Token scan_quoted(char quote);

  std::string_view rest_;
  bool is_mariadb_;
  bool ansi_quotes_;
  bool backslash_escapes_;
  bool in_executed_comment_ = false;
  Token next_;
};

}  // namespace tailrace::mysql
