#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace tailrace::mysql {

using Keywords = std::initializer_list<std::string_view>;

struct Token {
  enum class Type : std::uint8_t { end, word, name, string, number, symbol };

  Type type = Type::end;
  std::string text;  // Without quotes and escapes.

  // An unquoted word or a symbol, compared without case.
  [[nodiscard]] bool is(std::string_view keyword) const;
  [[nodiscard]] bool is(Keywords keywords) const;
  [[nodiscard]] bool is_identifier() const { return type == Type::word || type == Type::name; }
};

// The bits of sql_mode that matter here. MySQL and MariaDB number them alike.
enum class Mode : std::uint8_t {
  real_as_float = 0,
  ansi_quotes = 2,
  oracle = 9,
  maxdb = 12,
  no_auto_value_on_zero = 19,
  no_backslash_escapes = 20,
  strict_trans_tables = 21,
  strict_all_tables = 22,
  pad_char_to_full_length = 31,
  mariadb_empty_string_is_null = 32,
};

// What decides how a statement's text is read.
struct Syntax {
  std::uint64_t sql_mode = 0;
  bool is_mariadb = false;

  [[nodiscard]] bool has(Mode mode) const { return ((sql_mode >> static_cast<unsigned>(mode)) & 1U) != 0; }
};

// Splits a logged statement in UTF-8 into tokens, as the session that ran it did. It reads no further than it is asked.
class Lexer {
 public:
  Lexer(std::string_view sql, Syntax syntax) : sql_(sql), syntax_(syntax), next_(scan()) {}

  [[nodiscard]] const Syntax& syntax() const { return syntax_; }
  [[nodiscard]] const Token& peek() const { return next_; }
  // The token after that one.
  [[nodiscard]] Token peek_second() const;
  [[nodiscard]] bool at_end() const { return next_.type == Token::Type::end; }
  // How much of the text has been read, with the token that peek() shows.
  [[nodiscard]] std::size_t offset() const { return at_; }
  Token take();

  // Take the next token if it is this keyword, or one of them.
  bool accept(std::string_view keyword);
  bool accept(Keywords keywords);
  // IF EXISTS or IF NOT EXISTS.
  bool accept_condition();
  // Takes a bracket with all that it holds, if one comes next.
  bool accept_brackets();

  void skip_all(Keywords keywords);
  // Stops before one of `keywords` that is outside brackets. False at the end.
  bool skip_to(Keywords keywords);

 private:
  [[nodiscard]] std::string_view rest() const { return sql_.substr(at_); }
  void skip_past(std::string_view end, std::size_t from = 0);
  void skip_blanks();
  [[nodiscard]] std::size_t number_size() const;
  [[nodiscard]] Token scan();
  [[nodiscard]] Token scan_quoted(char quote);

  std::string_view sql_;
  std::size_t at_ = 0;
  Syntax syntax_;
  bool in_executed_comment_ = false;
  Token next_;
};

}  // namespace tailrace::mysql
