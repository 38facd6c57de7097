#include "sinks/callback_sink.h"

#include "tailrace/error.h"

namespace tailrace {

void CallbackSink::write(std::span<const Record> records, std::uint64_t first_seq) {
  try {
    callback_(records, first_seq);
  } catch (...) {
    // Not the exception's own text, which may quote a row.
    throw Error(ErrorKind::transient, "the callback threw an exception",
                {"nothing is lost: the next run delivers the same changes again"});
  }
}

}  // namespace tailrace
