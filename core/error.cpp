#include "tailrace/error.h"

#include <fmt/core.h>

#include <new>
#include <utility>

namespace tailrace {

Error::Error(ErrorKind kind, const std::string& cause, std::vector<std::string> remedies)
    : std::runtime_error(cause), kind_(kind), remedies_(std::move(remedies)) {}

std::string Error::describe() const {
  std::string text = what();
  for (const std::string& remedy : remedies_) text += "\n  " + remedy;
  return text;
}

Error Error::within(std::string_view place) const { return {kind_, fmt::format("{}: {}", place, what()), remedies_}; }

Error Error::current() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::transient, "out of memory", {"allow the process a few times the size of the largest row"}};
  } catch (const std::exception& error) {
    return {ErrorKind::bug, error.what(), {"this is a bug in tailrace; please report it"}};
  } catch (...) {
    return {ErrorKind::bug, "an exception of unknown type", {"this is a bug in tailrace; please report it"}};
  }
}

}  // namespace tailrace
