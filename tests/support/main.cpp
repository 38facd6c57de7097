#define CATCH_CONFIG_RUNNER
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#include <catch2/catch.hpp>
#include <csignal>
#include <iostream>
#include <tuple>

#include "tailrace/report.h"
#include "tests/support/servers.h"

namespace {

// Ends the output with one line that people and programs can both read.
class Summary : public Catch::TestEventListenerBase {
 public:
  using TestEventListenerBase::TestEventListenerBase;

  void testRunEnded(const Catch::TestRunStats& stats) override {
    line() = std::to_string(stats.totals.testCases.passed) + " passed, " +
             std::to_string(stats.totals.testCases.failed) + " failed, " + std::to_string(tailrace::test::skipped()) +
             " skipped\n";
  }

  static std::string& line() {
    static std::string text;
    return text;
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(Summary)

int main(int argc, char** argv) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  // What the library logs in this process would only hide the failures.
  tailrace::set_log_handler([](tailrace::Severity, std::string_view) {});
  const int failures = Catch::Session().run(argc, argv);
  tailrace::test::stop_shared_servers();
  std::cout << Summary::line();
  return failures == 0 ? 0 : 1;
}
