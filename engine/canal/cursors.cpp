#include "engine/canal/cursors.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/text.h"
#include "engine/config_files.h"
#include "server/cluster/canal_paths.h"

namespace tailrace::canal {
namespace {

constexpr std::chrono::seconds patience_with_zookeeper{10};

template <typename T>
T field_or(const nlohmann::json& object, const char* pointer, const T& otherwise) {
  const nlohmann::json::json_pointer path(pointer);
  return object.contains(path) && !object.at(path).is_null() ? object.at(path).get<T>() : otherwise;
}

Cursor cursor_of(const nlohmann::json& json) {
  // That is how Canal spells it.
  const nlohmann::json& position = json.at("postion");
  const auto host = field_or<std::string>(json, "/identity/sourceAddress/address", "");
  return {.host = host.substr(0, host.find('/')),
          .port = field_or<std::uint16_t>(json, "/identity/sourceAddress/port", 0),
          .file = position.at("journalName"),
          .offset = position.at("position"),
          .gtids = field_or<std::string>(position, "/gtid", ""),
          .time_ms = field_or<std::int64_t>(position, "/timestamp", 0)};
}

Error unreadable(const std::string& place) {
  return {ErrorKind::data_loss,
          fmt::format("the cursor in {} cannot be read", place),
          {"starting without it would skip changes, so restore it, or take the position from Canal's meta.log",
           "to do that, remove the cursor, and set canal.instance.master.journal.name and .position"}};
}

}  // namespace

std::vector<SavedClient> read_meta_file(const std::filesystem::path& file) {
  std::error_code trouble;
  if (!std::filesystem::exists(file, trouble) && !trouble) return {};
  try {
    const nlohmann::json meta = nlohmann::json::parse(read_text(file));
    std::vector<SavedClient> clients;
    for (const nlohmann::json& client : meta.at("clientDatas")) {
      SavedClient& saved =
          clients.emplace_back(SavedClient{field_or<std::string>(client, "/clientIdentity/filter", "")});
      if (client.contains("cursor") && !client.at("cursor").is_null()) saved.cursor = cursor_of(client.at("cursor"));
    }
    return clients;
  } catch (const nlohmann::json::exception&) {
    throw unreadable(file.string());
  }
}

SavedInZooKeeper::SavedInZooKeeper(const std::string& hosts) : keeper_(hosts, patience_with_zookeeper) {
  if (!keeper_.await_connection(patience_with_zookeeper)) {
    throw Error(ErrorKind::transient, fmt::format("ZooKeeper at {}, which has the cursors, does not answer", hosts),
                {"run this where it can be reached"});
  }
}

std::set<std::string> SavedInZooKeeper::destinations() const {
  const std::vector<std::string> names = keeper_.children(std::string(cluster::canal_root));
  return {names.begin(), names.end()};
}

std::vector<SavedClient> SavedInZooKeeper::clients(const std::string& destination) const {
  std::vector<SavedClient> all;
  for (const std::string& id : keeper_.children(cluster::canal_path(destination))) {
    if (!parse_number<int>(id)) continue;
    const std::string path = cluster::canal_path(destination) + "/" + id;
    SavedClient& saved =
        all.emplace_back(SavedClient{keeper_.get(path + "/filter").value_or(cluster::ZooKeeper::Node()).data});
    try {
      if (const auto cursor = keeper_.get(path + "/cursor"))
        saved.cursor = cursor_of(nlohmann::json::parse(cursor->data));
    } catch (const nlohmann::json::exception&) {
      throw unreadable("ZooKeeper's " + path);
    }
  }
  return all;
}

bool SavedInZooKeeper::is_served(const std::string& destination) const {
  return keeper_.get(cluster::canal_path(destination) + "/running").has_value();
}

}  // namespace tailrace::canal
