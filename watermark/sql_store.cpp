#include "watermark/sql_store.h"

#include <fmt/core.h>
#include <soci/soci.h>
#include <soci/sqlite3/soci-sqlite3.h>

#include <map>
#include <mutex>

#include "core/hash.h"
#include "core/text.h"
#include "tailrace/error.h"
#include "watermark/checkpoint_codec.h"
#include "watermark/state_folder.h"

namespace tailrace {
namespace {

namespace fs = std::filesystem;
using soci::into;
using soci::use;

// What makes a store unreadable, before it is known which store.
class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void connect(soci::session& sql, const std::string& file) {
  // SOCI has no way to escape a quote within a quoted name.
  if (contains(file, "\"")) throw fs::filesystem_error("", file, std::make_error_code(std::errc::invalid_argument));
  sql.open(*soci::factory_sqlite3(), fmt::format(R"(db="{}" timeout=30)", file));
}

void create_tables(soci::session& sql) {
  soci::transaction transaction(sql);
  sql << "CREATE TABLE _tailrace_meta (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL)";
  sql << "CREATE TABLE _tailrace_positions (pipeline TEXT NOT NULL, sink TEXT NOT NULL, body TEXT NOT NULL, "
         "checksum TEXT NOT NULL, PRIMARY KEY (pipeline, sink))";
  sql << "CREATE TABLE _tailrace_tables (pipeline TEXT NOT NULL, sink TEXT NOT NULL, name TEXT NOT NULL, "
         "body TEXT NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (pipeline, sink, name))";
  sql << "CREATE TABLE _tailrace_requests (id INTEGER PRIMARY KEY AUTOINCREMENT, pipeline TEXT NOT NULL, "
         "sink TEXT NOT NULL, name TEXT NOT NULL)";
  sql << fmt::format("INSERT INTO _tailrace_meta VALUES ('format', '{}')", store_format);
  transaction.commit();
}

// SQLite notices a broken structure, but not a changed byte within a row.
std::string checksum_of(const SinkId& id, std::string_view body) {
  return fmt::format("{:016x}", hash64(body, hash64(id.sink, hash64(id.pipeline))));
}

template <typename Decode>
auto verified(const SinkId& id, const std::string& body, const std::string& checksum, Decode decode) {
  if (checksum != checksum_of(id, body)) throw Damage("a position does not match its checksum");
  try {
    return decode(body);
  } catch (const std::exception&) {
    throw Damage("a position cannot be decoded");
  }
}

class SqlStore final : public PositionStore {
 public:
  // In memory, without a folder.
  explicit SqlStore(std::optional<StateFolder> folder) : folder_(std::move(folder)) {}

  void open() {
    guarded([&] {
      if (!folder_) {
        connect(sql_, ":memory:");
        create_tables(sql_);
        return;
      }
      if (!fs::exists(folder_->database())) throw Damage("tailrace.db is missing");
      connect(sql_, folder_->database().string());
      verify();
      // A rollback journal keeps the store in one file. A write-ahead log that is lost takes commits with it unnoticed.
      std::string mode;
      sql_ << "PRAGMA journal_mode = TRUNCATE", into(mode);
      sql_ << "PRAGMA synchronous = FULL";
    });
  }

  void create() {
    guarded([&] {
      if (!folder_) return;
      folder_->create([](const fs::path& file) {
        soci::session fresh;
        connect(fresh, file.string());
        create_tables(fresh);
      });
    });
  }

  std::optional<Checkpoint> load(const SinkId& id) override {
    return guarded([&] {
      const soci::transaction reading(sql_);
      return read(id);
    });
  }

  void save(const SinkId& id, const Checkpoint& checkpoint, const std::vector<SnapshotRequest>& granted) override {
    guarded([&] {
      const auto written = written_.extract(id);  // Stays out if this save fails, since its outcome is then unknown.
      const std::string body = codec::encode(checkpoint);
      const std::string checksum = checksum_of(id, body);
      soci::transaction transaction(sql_);
      sql_ << "REPLACE INTO _tailrace_positions VALUES (:pipeline, :sink, :body, :checksum)", use(id.pipeline),
          use(id.sink), use(body), use(checksum);
      if (!written) remove("_tailrace_tables", id);
      write_tables(id, written ? written.mapped() : TableStates(), checkpoint.position.tables);
      for (const SnapshotRequest& request : granted) {
        sql_ << fmt::format("DELETE FROM _tailrace_requests WHERE id = {}", request.id);
      }
      transaction.commit();
      written_[id] = checkpoint.position.tables;
    });
  }

  void drop(const SinkId& id) override {
    guarded([&] {
      written_.erase(id);
      soci::transaction transaction(sql_);
      for (const char* table : {"_tailrace_positions", "_tailrace_tables", "_tailrace_requests"}) remove(table, id);
      transaction.commit();
    });
  }

  std::vector<SinkId> sinks() override {
    return guarded([&] { return list("SELECT pipeline, sink FROM _tailrace_positions ORDER BY pipeline, sink"); });
  }

  void request_snapshot(const SinkId& id, const std::vector<TableName>& tables) override {
    guarded([&] {
      soci::transaction transaction(sql_);
      for (const TableName& table : tables) {
        const std::string name = codec::encode(table);
        sql_ << "INSERT INTO _tailrace_requests (pipeline, sink, name) VALUES (:pipeline, :sink, :name)",
            use(id.pipeline), use(id.sink), use(name);
      }
      transaction.commit();
    });
  }

  std::vector<SnapshotRequest> snapshot_requests(const SinkId& id) override {
    return guarded([&] {
      long long number = 0;
      std::string name;
      soci::statement rows = (sql_.prepare << "SELECT id, name FROM _tailrace_requests "
                                              "WHERE pipeline = :pipeline AND sink = :sink ORDER BY id",
                              into(number), into(name), use(id.pipeline), use(id.sink));
      std::vector<SnapshotRequest> requests;
      for (rows.execute(); rows.fetch();) {
        requests.push_back({.id = number, .table = verified(id, name, checksum_of(id, name), codec::decode_name)});
      }
      return requests;
    });
  }

  std::unique_ptr<Lease> lease(const std::string& pipeline) override {
    if (!folder_) return std::make_unique<Lease>();
    return guarded([&folder = *folder_, &pipeline] { return folder.lease(pipeline); });
  }

  bool is_leased(const std::string& pipeline) override {
    return guarded([&] { return folder_ && folder_->is_leased(pipeline); });
  }

 private:
  void verify() {
    std::string result;
    sql_ << "PRAGMA integrity_check(1)", into(result);
    if (result != "ok") throw Damage("SQLite finds it malformed");
    std::string format;
    sql_ << "SELECT value FROM _tailrace_meta WHERE name = 'format'", into(format);
    const int version = parse_number<int>(format).value_or(0);
    if (version < 1) throw Damage("it has no format version");
    if (version > store_format) {
      throw Error(ErrorKind::unfit,
                  fmt::format("the state in {} has format {}, and this tailrace knows only up to {}", place(), version,
                              store_format),
                  {"run the later tailrace that wrote it"});
    }
    const soci::transaction reading(sql_);
    for (const SinkId& id : list("SELECT pipeline, sink FROM _tailrace_positions UNION "
                                 "SELECT pipeline, sink FROM _tailrace_tables")) {
      if (!read(id)) throw Damage("a position is missing");
    }
  }

  std::vector<SinkId> list(const char* query) {
    SinkId id;
    soci::statement rows = (sql_.prepare << query, into(id.pipeline), into(id.sink));
    std::vector<SinkId> ids;
    for (rows.execute(); rows.fetch();) ids.push_back(id);
    return ids;
  }

  std::optional<Checkpoint> read(const SinkId& id) {
    std::string body;
    std::string checksum;
    const auto select = [&](std::string_view table) -> soci::statement {
      return (sql_.prepare << fmt::format("SELECT body, checksum FROM {} WHERE pipeline = :pipeline AND sink = :sink",
                                          table),
              into(body), into(checksum), use(id.pipeline), use(id.sink));
    };
    if (!select("_tailrace_positions").execute(true)) return std::nullopt;
    codec::Head head = verified(id, body, checksum, codec::decode_head);
    std::vector<TableState> tables;
    soci::statement rows = select("_tailrace_tables");
    for (rows.execute(); rows.fetch();) tables.push_back(verified(id, body, checksum, codec::decode_table));
    if (tables.size() != head.tables) throw Damage("the state of a table is missing");
    head.checkpoint.position.tables = TableStates(std::move(tables));
    return std::move(head.checkpoint);
  }

  void write_tables(const SinkId& id, const TableStates& before, const TableStates& after) {
    if (after.is_copy_of(before)) return;
    for (const TableStates::Entry& state : before.entries()) {
      if (after.find(state->name)) continue;
      const std::string name = codec::encode(state->name);
      sql_ << "DELETE FROM _tailrace_tables WHERE pipeline = :pipeline AND sink = :sink AND name = :name",
          use(id.pipeline), use(id.sink), use(name);
    }
    for (const TableStates::Entry& state : after.entries()) {
      if (before.find(state->name) == state) continue;
      const std::string name = codec::encode(state->name);
      const std::string body = codec::encode(*state);
      const std::string checksum = checksum_of(id, body);
      sql_ << "REPLACE INTO _tailrace_tables VALUES (:pipeline, :sink, :name, :body, :checksum)", use(id.pipeline),
          use(id.sink), use(name), use(body), use(checksum);
    }
  }

  void remove(std::string_view table, const SinkId& id) {
    sql_ << fmt::format("DELETE FROM {} WHERE pipeline = :pipeline AND sink = :sink", table), use(id.pipeline),
        use(id.sink);
  }

  [[nodiscard]] std::string place() const { return folder_ ? folder_->path().string() : "memory"; }

  [[nodiscard]] Error damaged(std::string_view how) const {
    return {ErrorKind::data_loss,
            fmt::format("the state in {} is damaged: {}", place(), how),
            {"starting afresh on it would skip the changes since the last position",
             "to resume: restore the folder from a backup",
             "to start over with new snapshots: move the folder away, and clear the sinks' destinations"}};
  }

  [[nodiscard]] Error unusable(ErrorKind kind, std::string_view why) const {
    const char* const remedy = kind == ErrorKind::unfit ? "set `state` to a folder that this user can read and write"
                                                        : "make room or mend the disk, and run again: nothing is lost";
    return {kind, fmt::format("cannot use the state in {}: {}", place(), why), {remedy}};
  }

  template <typename Operation>
  auto guarded(Operation operation) -> decltype(operation()) {
    const std::scoped_lock lock(mutex_);
    try {
      return operation();
    } catch (const Damage& damage) {
      throw damaged(damage.what());
    } catch (const fs::filesystem_error& error) {
      const bool full = error.code() == std::errc::no_space_on_device || error.code() == std::errc::file_too_large;
      throw unusable(full ? ErrorKind::sink : ErrorKind::unfit, error.code().message());
    } catch (const soci::sqlite3_soci_error& error) {
      const int code = error.result() & 0xFF;
      const std::string why = sqlite_api::sqlite3_errstr(code);
      if (code == SQLITE_BUSY || code == SQLITE_LOCKED) throw unusable(ErrorKind::transient, why);
      if (code == SQLITE_FULL || code == SQLITE_IOERR) throw unusable(ErrorKind::sink, why);
      if (code == SQLITE_CANTOPEN || code == SQLITE_READONLY || code == SQLITE_PERM)
        throw unusable(ErrorKind::unfit, why);
      throw damaged(code == SQLITE_ERROR ? "it lacks tailrace's tables" : why);
    } catch (const soci::soci_error& error) {
      throw damaged(error.get_error_message());
    }
  }

  const std::optional<StateFolder> folder_;
  std::mutex mutex_;
  soci::session sql_;
  std::map<SinkId, TableStates> written_;  // The tables as this object last saved them.
};

std::unique_ptr<PositionStore> opened(std::optional<StateFolder> folder, bool create) {
  auto store = std::make_unique<SqlStore>(std::move(folder));
  if (create) store->create();
  store->open();
  return store;
}

}  // namespace

std::unique_ptr<PositionStore> open_store(const fs::path& folder) { return opened(StateFolder(folder), true); }

std::unique_ptr<PositionStore> inspect_store(const fs::path& folder) {
  std::error_code unreadable;
  const bool absent =
      !fs::exists(folder / "tailrace.db", unreadable) && !unreadable && !StateFolder(folder).was_created();
  return absent ? open_memory_store() : opened(StateFolder(folder), false);
}

std::unique_ptr<PositionStore> open_memory_store() { return opened(std::nullopt, false); }

}  // namespace tailrace
