#pragma once

#include <string_view>

#include "core/buffer.h"

namespace tailrace::mysql {

// How a server prints JSON, where versions differ.
struct JsonStyle {
  bool marks_whole_doubles = true;  // 2.0, not 2.
};

// Appends a document in MySQL's binary form as the text that SELECT gives, so that a snapshot and the log agree
// byte for byte. Numbers never pass through another type.
void write_json_text(std::string_view document, JsonStyle style, Buffer& out);

// Appends a string or a key as it is in that text.
void write_json_string(std::string_view text, Buffer& buffer);

}  // namespace tailrace::mysql
