#include "strategies/log/mysql/ddl/column_parser.h"

#include <fmt/core.h>

#include <map>

#include "core/text.h"

namespace tailrace::mysql::ddl {
namespace {

using LiteralType = Literal::Type;

std::optional<std::string> bytes_of_bits(std::string_view bits) {
  std::string bytes((bits.size() + 7) / 8, '\0');
  for (std::size_t i = 0; i < bits.size(); ++i) {
    const char digit = bits[bits.size() - 1 - i];
    if (digit != '0' && digit != '1') return std::nullopt;
    char& byte = bytes[bytes.size() - 1 - (i / 8)];
    byte = static_cast<char>(static_cast<unsigned char>(byte) | (digit == '1' ? 1U << (i % 8) : 0U));
  }
  return bytes;
}

// x'41', 0x41, b'01' and 0b01, of which `word` has been taken.
std::optional<std::string> accept_bytes(const Token& word, Lexer& lexer) {
  const bool is_quoted = word.is({"x", "b"}) && lexer.peek().type == Token::Type::string;
  if (!is_quoted && !word.text.starts_with("0x") && !word.text.starts_with("0b")) return std::nullopt;
  const std::string digits = is_quoted ? lexer.take().text : word.text.substr(2);
  if (word.is("b") || word.text.starts_with("0b")) return bytes_of_bits(digits);
  return from_hex(digits.size() % 2 == 0 ? digits : "0" + digits);
}

Literal take_strings(std::string first, Lexer& lexer) {
  while (lexer.peek().type == Token::Type::string) first += lexer.take().text;
  if (first.empty() && lexer.syntax().is_mariadb && lexer.syntax().has(Mode::mariadb_empty_string_is_null))
    return {.type = LiteralType::null};
  return {.type = LiteralType::string, .text = std::move(first)};
}

// After _latin1 and the like the bytes are taken for another character set's, which leaves only ASCII as it is.
Literal take_introduced(const Token& word, Lexer& lexer) {
  Literal literal = take_default(lexer);
  const bool keeps_ascii = !word.is({"_ucs2", "_utf16", "_utf16le", "_utf32"});
  return keeps_ascii && is_ascii(literal.text) ? literal : Literal();
}

Literal take_word_literal(const Token& word, Lexer& lexer) {
  if (word.is("NULL")) return {.type = LiteralType::null};
  if (word.is({"TRUE", "FALSE"})) return {.type = LiteralType::number, .text = word.is("TRUE") ? "1" : "0"};
  if (auto bytes = accept_bytes(word, lexer)) return {.type = LiteralType::bytes, .text = std::move(*bytes)};
  const bool string_follows = lexer.peek().type == Token::Type::string;
  if (string_follows && word.is({"N", "DATE", "TIME", "TIMESTAMP"})) return take_strings("", lexer);
  if (word.text.starts_with('_') &&
      (string_follows || lexer.peek().is({"x", "b"}) || lexer.peek().text.starts_with("0x")))
    return take_introduced(word, lexer);
  if (word.is({"CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"})) {
    Literal now{.type = LiteralType::now};
    if (!lexer.accept("(")) return now;
    if (lexer.peek().type == Token::Type::number) now.text = lexer.take().text;
    expect(lexer, ")");
    return now;
  }
  // MariaDB takes a call, a column or a sequence's value without brackets.
  if (word.is({"NEXT", "PREVIOUS"}) && lexer.accept("VALUE") && lexer.accept("FOR")) lexer.take();
  while (lexer.accept(".")) lexer.take();
  lexer.accept_brackets();
  return {};
}

std::string take_label(Lexer& lexer) {
  const Literal label = take_default(lexer);
  const bool is_text = label.type == LiteralType::string || (label.type == LiteralType::bytes && is_ascii(label.text));
  if (!is_text) throw CannotFollow("a label that is not text");
  return label.text;
}

// Reads a column from its type on.
class ColumnParser {
 public:
  ColumnParser(Lexer& lexer, Changes& changes) : lexer_(lexer), changes_(changes), spec_{.name = take_name(lexer)} {}

  ColumnSpec parse() && {
    take_type();
    take_sizes();
    while (!lexer_.at_end() && !lexer_.peek().is({",", ")", ";", "FIRST", "AFTER", "PARTITION", "REMOVE"})) {
      if (!accept_type_option() && !accept_value_option() && !accept_constraint() && !accept_remark())
        unexpected(lexer_.peek());
    }
    // A column that is declared to be both gets only the primary key.
    if (is_primary_ || is_unique_) {
      add_index({.name = std::string(is_primary_ ? IndexDefinition::primary : ""), .unique = true});
    }
    if (references_) add_index({.implied = true});
    return std::move(spec_);
  }

 private:
  void add_index(IndexDefinition index) {
    index.parts = {{.column = spec_.name}};
    changes_.indexes.push_back({.index = std::move(index)});
  }

  void take_type() {
    static const std::map<std::string, std::string> synonyms = {
        {"int1", "tinyint"},     {"int2", "smallint"},
        {"int3", "mediumint"},   {"middleint", "mediumint"},
        {"int4", "int"},         {"integer", "int"},
        {"int8", "bigint"},      {"dec", "decimal"},
        {"numeric", "decimal"},  {"fixed", "decimal"},
        {"float4", "float"},     {"float8", "double"},
        {"character", "char"},   {"nchar", "char"},
        {"nvarchar", "varchar"}, {"varcharacter", "varchar"},
        {"bool", "tinyint"},     {"boolean", "tinyint"},
        {"serial", "bigint"},    {"geomcollection", "geometrycollection"}};
    const bool is_national = lexer_.accept("NATIONAL");
    const Token word = lexer_.take();
    if (word.type != Token::Type::word) unexpected(word);
    spec_.type = to_lower(word.text);
    if (const auto found = synonyms.find(spec_.type); found != synonyms.end()) spec_.type = found->second;
    if (is_national || word.is({"NCHAR", "NVARCHAR"})) spec_.encoding.charset = "utf8mb3";
    if (spec_.type == "char" && lexer_.accept({"VARYING", "VARCHAR", "VARCHARACTER"})) spec_.type = "varchar";
    if (word.is("DOUBLE")) lexer_.accept("PRECISION");
    if (word.is("REAL")) spec_.type = lexer_.syntax().has(Mode::real_as_float) ? "float" : "double";
    if (word.is({"BOOL", "BOOLEAN"})) spec_.sizes = {1};
    if (word.is("LONG")) take_long();
    if (!word.is("SERIAL")) return;
    spec_.is_unsigned = true;
    make_serial();
  }

  void take_long() {
    spec_.type = lexer_.accept("VARBINARY") ? "mediumblob" : "mediumtext";
    if (lexer_.peek().is({"CHAR", "CHARACTER"}) && lexer_.peek_second().is("VARYING")) lexer_.take();
    lexer_.accept({"VARCHAR", "VARCHARACTER", "VARYING"});
  }

  void make_serial() {
    spec_.auto_increment = is_unique_ = true;
    spec_.nullable = false;
  }

  void take_sizes() {
    if (!lexer_.accept("(")) return;
    do {
      if (spec_.type == "enum" || spec_.type == "set") {
        spec_.labels.push_back(take_label(lexer_));
        continue;
      }
      const Token size = lexer_.take();
      const std::optional<unsigned> number = parse_number<unsigned>(size.text);
      if (!number) unexpected(size);
      spec_.sizes.push_back(*number);
    } while (lexer_.accept(","));
    expect(lexer_, ")");
  }

  bool accept_type_option() {
    if (accept_encoding(lexer_, spec_.encoding)) return true;
    if (!lexer_.peek().is({"SIGNED", "UNSIGNED", "ZEROFILL", "BINARY", "ASCII", "UNICODE", "BYTE", "COMPRESSED"}))
      return false;
    const Token word = lexer_.take();
    spec_.is_unsigned |= word.is({"UNSIGNED", "ZEROFILL"});
    spec_.zerofill |= word.is("ZEROFILL");
    spec_.binary_collation |= word.is("BINARY");
    spec_.compressed |= word.is("COMPRESSED");
    if (word.is("ASCII")) spec_.encoding.charset = "latin1";
    if (word.is("UNICODE")) spec_.encoding.charset = "ucs2";
    if (word.is("BYTE")) spec_.encoding.charset = "binary";
    if (word.is("COMPRESSED") && lexer_.accept("=")) lexer_.take();
    return true;
  }

  bool accept_value_option() {
    if (lexer_.accept("DEFAULT")) {
      spec_.default_value = take_default(lexer_);
    } else if (lexer_.accept("ON")) {
      expect(lexer_, "UPDATE");
      spec_.has_on_update = take_default(lexer_).type == LiteralType::now;
    } else if (lexer_.accept("AUTO_INCREMENT")) {
      spec_.auto_increment = true;
      spec_.nullable = false;
    } else if (lexer_.accept("SERIAL")) {
      expect(lexer_, "DEFAULT");
      expect(lexer_, "VALUE");
      make_serial();
    } else if (lexer_.accept("AS")) {
      spec_.generated = true;
      spec_.bounds_period = lexer_.accept("ROW");
      if (spec_.bounds_period) spec_.ends_period = lexer_.take().is("END");
      lexer_.accept_brackets();
    } else {
      return lexer_.accept({"GENERATED", "ALWAYS", "VIRTUAL", "STORED", "PERSISTENT"});
    }
    return true;
  }

  bool accept_constraint() {
    if (lexer_.accept("NULL")) {
      spec_.nullable = true;
    } else if (lexer_.accept("NOT")) {
      if (lexer_.take().is("NULL")) spec_.nullable = false;  // Or NOT ENFORCED, or NOT SECONDARY.
    } else if (lexer_.accept("UNIQUE")) {
      lexer_.accept("KEY");
      is_unique_ = true;
    } else if (lexer_.accept({"PRIMARY", "KEY"})) {
      is_primary_ = true;
    } else if (lexer_.accept("CONSTRAINT")) {
      if (!lexer_.peek().is({"CHECK", "REFERENCES"})) lexer_.take();
    } else if (lexer_.accept("CHECK")) {
      changes_.constrains_rows = true;
      lexer_.accept_brackets();
    } else if (lexer_.accept("REFERENCES")) {
      skip_reference(lexer_);
      changes_.constrains_rows = true;
      references_ = lexer_.syntax().is_mariadb;
    } else {
      return lexer_.accept({"ENFORCED", "ENABLE"});
    }
    return true;
  }

  // What has no bearing on the column's values.
  bool accept_remark() {
    if (lexer_.accept({"VISIBLE", "INVISIBLE"})) return true;
    if (lexer_.peek().is({"WITH", "WITHOUT"})) {
      if (lexer_.take().is("WITH")) changes_.versioned = true;
      expect(lexer_, "SYSTEM");
      expect(lexer_, "VERSIONING");
      return true;
    }
    const bool has_value = lexer_.peek().is(
        {"COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"});
    if (!has_value && !lexer_.peek_second().is("=")) return false;
    lexer_.take();
    lexer_.accept("=");
    lexer_.take();
    return true;
  }

  Lexer& lexer_;
  Changes& changes_;
  ColumnSpec spec_;
  bool is_primary_ = false;
  bool is_unique_ = false;
  bool references_ = false;
};

}  // namespace

void unexpected(const Token& token) {
  if (token.type == Token::Type::end) throw CannotFollow("an early end");
  const bool may_be_value = token.type == Token::Type::string || token.type == Token::Type::number;
  throw CannotFollow(may_be_value ? "a value where none is expected" : fmt::format(R"("{}")", token.text));
}

void expect(Lexer& lexer, std::string_view keyword) {
  if (!lexer.accept(keyword)) unexpected(lexer.peek());
}

std::string take_name(Lexer& lexer) {
  std::string name;
  lexer.accept(".");
  do {
    if (!lexer.peek().is_identifier()) unexpected(lexer.peek());
    name = lexer.take().text;
  } while (lexer.accept("."));
  return name;
}

bool accept_encoding(Lexer& lexer, Encoding& encoding) {
  if (lexer.peek().is({"CHARACTER", "CHAR"}) && lexer.peek_second().is("SET")) {
    lexer.take();
  } else if (!lexer.peek().is({"CHARSET", "COLLATE"})) {
    return false;
  }
  std::string& part = lexer.take().is("COLLATE") ? encoding.collation : encoding.charset;
  lexer.accept("=");
  part = to_lower(lexer.take().text);
  return true;
}

Literal take_default(Lexer& lexer) {
  if (lexer.accept("(")) {
    // One level is all that a constant needs, so the depth of the calls is bounded.
    Literal inner = lexer.peek().is("(") ? Literal() : take_default(lexer);
    const bool is_whole = lexer.peek().is(")");
    lexer.skip_to({")"});
    expect(lexer, ")");
    inner.in_brackets = true;
    return is_whole ? inner : Literal();
  }
  const bool is_negative = lexer.peek().is("-");
  const bool has_sign = lexer.accept({"-", "+"});
  if (has_sign && lexer.peek().type != Token::Type::number) return {};
  const Token token = lexer.take();
  switch (token.type) {
    case Token::Type::number: return {.type = LiteralType::number, .text = (is_negative ? "-" : "") + token.text};
    case Token::Type::string: return take_strings(token.text, lexer);
    case Token::Type::word: return take_word_literal(token, lexer);
    case Token::Type::end: unexpected(token);
    default: return {};
  }
}

void skip_reference(Lexer& lexer) {
  static_cast<void>(take_name(lexer));
  lexer.accept_brackets();
  if (lexer.accept("MATCH")) lexer.take();
  while (lexer.accept("ON")) {
    lexer.take();
    lexer.accept({"SET", "NO"});
    lexer.take();
  }
}

ColumnSpec take_column(Lexer& lexer, Changes& changes) { return ColumnParser(lexer, changes).parse(); }

}  // namespace tailrace::mysql::ddl
