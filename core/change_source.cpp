#include "core/change_source.h"

#include <fmt/core.h>

#include "core/text.h"

namespace tailrace {

std::string Capture::command(std::string_view verb, std::string_view arguments) const {
  return fmt::format("tailrace {} {} {} --pipeline {}", verb, config, arguments, shell_word(pipeline));
}

}  // namespace tailrace
