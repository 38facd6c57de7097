#pragma once

#include <string>

#include "core/batch.h"

namespace tailrace {

// Events from before a handover that a sink has yet to get. They wait in the position store, and come before all that
// follows the sink's mark. Used by one thread.
class Relay {
 public:
  virtual ~Relay() = default;

  // The one that captured them.
  [[nodiscard]] virtual const std::string& strategy() const = 0;

  // Fills the empty `batch`. False with the last one, which ends between transactions. After a failure it may be
  // called again.
  [[nodiscard]] virtual bool next(Batch& batch) = 0;
};

}  // namespace tailrace
