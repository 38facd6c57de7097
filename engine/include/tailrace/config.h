#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

struct Settings;

// A config that has been read and found sound, as docs/config.md describes it. It is cheap to copy.
// Each way to make one throws an Error of ErrorKind::unfit that lists every mistake.
class Config {
 public:
  // One pipeline from a database to standard output.
  struct Quick {
    std::string url;
    std::vector<std::string> tables;  // If empty, all in the URL's database.
    std::string strategy = "log";
    std::optional<std::string> column;  // The stamp, for the timestamp strategy.
    bool snapshot = false;
    std::string start = "now";
    std::optional<std::filesystem::path> state;  // Or a URL. Without it, no position outlives the run.
  };

  [[nodiscard]] static Config from_file(const std::filesystem::path& file);
  // Paths are relative to `folder`.
  [[nodiscard]] static Config from_string(std::string_view toml, const std::filesystem::path& folder = ".");
  [[nodiscard]] static Config from_url(const Quick& quick);

  // `text` is a database's URL, and not a file's path.
  [[nodiscard]] static bool is_url(std::string_view text);

  [[nodiscard]] bool writes_to_stdout() const;

 private:
  friend class Engine;
  explicit Config(Settings settings);

  std::shared_ptr<const Settings> settings_;
};

}  // namespace tailrace
