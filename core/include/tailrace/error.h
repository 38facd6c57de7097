#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

// The kind alone decides whether an operation is retried. Its value is the command's exit code.
enum class ErrorKind : std::uint8_t {
  unfit = 2,      // The usage, the config or the source has to change.
  data_loss = 3,  // Going on would lose changes or deliver wrong ones.
  transient = 4,  // Trying again may succeed.
  sink = 5,       // A sink cannot deliver. Nothing is lost.
  bug = 70,
};

// Every failure that tailrace reports. It never holds a password or a row's values.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& cause, std::vector<std::string> remedies = {});

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::vector<std::string>& remedies() const { return remedies_; }

  // The cause, then each remedy on an indented line.
  [[nodiscard]] std::string describe() const;

  // The same error, with the place where it happened in front of the cause.
  [[nodiscard]] Error within(std::string_view place) const;

  // The exception being handled. Anything that is not an Error becomes a bug.
  [[nodiscard]] static Error current();

 private:
  ErrorKind kind_;
  std::vector<std::string> remedies_;
};

}  // namespace tailrace
