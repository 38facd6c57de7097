#pragma once

#include <cstdint>
#include <string_view>

#include "core/batch.h"
#include "core/buffer.h"

namespace tailrace {

// An output format, used by one thread.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // Appends the event and a newline.
  virtual void encode(const Record& record, std::uint64_t seq, Buffer& out) = 0;

  // A line that starts so could have come from this encoder, for this pipeline.
  [[nodiscard]] virtual bool recognizes(std::string_view line) const = 0;
};

}  // namespace tailrace
