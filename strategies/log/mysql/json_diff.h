#pragma once

#include <string>
#include <string_view>

#include "strategies/log/mysql/binary_json.h"

namespace tailrace::mysql {

// Applies the diffs of a partial JSON update to a document that write_json_text() has written, and leaves it as that
// would write the result. False if one of them does not fit the document.
[[nodiscard]] bool apply_json_diffs(std::string_view diffs, JsonStyle style, std::string& document);

}  // namespace tailrace::mysql
