#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>

#include "tests/support/trial.h"

namespace tailrace::test {

// A clock for a server, which the test sets.
class FakeClock {
 public:
  explicit FakeClock(std::int64_t lead) { set(lead); }

  // So many seconds ahead of the true time.
  void set(std::int64_t lead) const {
    harness::write_file(folder_ / "draft", fmt::format("{:+}", lead));
    std::filesystem::rename(folder_ / "draft", folder_ / "clock");
  }

  // Of a process that is to go by it.
  [[nodiscard]] Words environment(const std::string& zone = "UTC") const {
    return {"TZ=" + zone, "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1",
            "FAKETIME_TIMESTAMP_FILE=" + (folder_ / "clock").string(), "FAKETIME_NO_CACHE=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1"};
  }

 private:
  harness::TempDir folder_;
};

}  // namespace tailrace::test
