#pragma once

#include <random>
#include <string>
#include <vector>

#include "sql/mysql/definition.h"

namespace tailrace::test {

// Makes up statements. Many are ones that a server refuses.
class RandomDdl {
 public:
  explicit RandomDdl(unsigned seed) : random_(seed) {}

  [[nodiscard]] std::string create(const std::string& table);
  [[nodiscard]] std::string alter(const mysql::Definition& table);
  [[nodiscard]] std::string insert(const mysql::Definition& table);
  [[nodiscard]] std::string session_setting();

  [[nodiscard]] bool one_in(unsigned chances) { return random_() % chances == 0; }

 private:
  using Choices = std::vector<std::string>;

  [[nodiscard]] std::string any(const Choices& choices) { return choices[random_() % choices.size()]; }
  [[nodiscard]] std::string maybe(unsigned chances, const Choices& choices) {
    return one_in(chances) ? any(choices) : "";
  }
  [[nodiscard]] std::string new_name();
  [[nodiscard]] std::string declaration(const std::string& like = "");
  [[nodiscard]] std::string index(const Choices& columns);
  [[nodiscard]] std::string clause(const mysql::Definition& table);

  std::mt19937 random_;
};

}  // namespace tailrace::test
