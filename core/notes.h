#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

// Texts by name, which a source keeps with a position. Copies share what they have in common, so every batch can
// carry one. Names and texts are UTF-8, and a name has at most 1,000 bytes.
class Notes {
 public:
  struct Note {
    std::string name;
    std::string text;

    friend bool operator==(const Note&, const Note&) = default;
  };
  using Entry = std::shared_ptr<const Note>;

  // By name.
  [[nodiscard]] std::span<const Entry> entries() const;
  [[nodiscard]] std::span<const Entry> starting_with(std::string_view prefix) const;
  [[nodiscard]] Entry find(std::string_view name) const;

  void put(std::string name, std::string text);
  void erase(std::string_view name);

  // True without looking at the notes. False says nothing.
  [[nodiscard]] bool is_copy_of(const Notes& other) const { return entries_ == other.entries_; }
  friend bool operator==(const Notes& a, const Notes& b);

 private:
  [[nodiscard]] std::vector<Entry>& own_entries();

  std::shared_ptr<std::vector<Entry>> entries_;
};

}  // namespace tailrace
