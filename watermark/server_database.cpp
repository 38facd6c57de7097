// A store on MySQL or PostgreSQL. It uses the sessions of sql/, because SOCI cannot hold a MySQL connection to a TLS
// mode.
//
// Invariant: a lease is an advisory lock of the one connection that writes, so it cannot lapse under a write. A new
// connection takes the locks again, and goes on only if the tokens show that nobody has held them in between.

#include <fmt/core.h>

#include <map>

#include "core/hash.h"
#include "core/thread.h"
#include "sql/mysql/session.h"
#include "watermark/store_database.h"

namespace tailrace {
namespace {

class OnServer final : public StoreDatabase {
 public:
  explicit OnServer(sql::Address address) : StoreDatabase(address.database()), address_(std::move(address)) {}

  // False if there is no store, and none was to be made.
  bool open(bool create) {
    bool exists = false;
    guarded([&] {
      exists = has_rows("_tailrace_meta");
      if (!exists && has_rows("_tailrace_positions")) throw Damage("it has no format version");
      if (exists || !create) return;
      // Two processes may both find the database empty.
      if (!lock("")) throw Error(ErrorKind::transient, "another tailrace is creating the state in " + place());
      for (const std::string& statement : has_rows("_tailrace_meta") ? std::vector<std::string>() : schema())
        execute(statement);
      unlock("");
      exists = true;
    });
    return exists;
  }

  void execute(const std::string& sql) override { session_->query(sql); }
  Rows select(const std::string& sql, std::size_t /*columns*/) override { return session_->query(sql).rows; }
  [[nodiscard]] std::string literal(std::string_view text) const override { return session_->literal(text); }

  std::unique_ptr<Lease> lease(const std::string& pipeline) override {
    guarded([&] {
      if (tokens_.contains(pipeline) || !lock(pipeline)) throw in_use(pipeline);
      const std::string token = std::to_string(random64());
      put("_tailrace_meta", "name", "value", fmt::format("({}, '{}')", literal("lease " + pipeline), token));
      tokens_[pipeline] = token;
    });
    return std::make_unique<ServerLease>(*this, pipeline);
  }

  bool is_leased(const std::string& pipeline) override {
    bool is_held = false;
    guarded([&] {
      const std::string sql = is_mysql()
                                  ? "SELECT IS_USED_LOCK('tailrace state {}')"
                                  : "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND "
                                    "(classid::bigint << 32 | objid::bigint) = {} "
                                    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
      is_held = !session_->value(fmt::format(fmt::runtime(sql), key_of(pipeline))).empty();
    });
    return is_held;
  }

  [[nodiscard]] std::string place() const override { return address_.text(); }

 private:
  class ServerLease final : public Lease {
   public:
    ServerLease(OnServer& database, std::string pipeline) : database_(database), pipeline_(std::move(pipeline)) {}
    ServerLease(const ServerLease&) = delete;
    ServerLease& operator=(const ServerLease&) = delete;
    ~ServerLease() override {
      try {
        database_.guarded([this] { database_.release(pipeline_); });
      } catch (...) {  // NOLINT(bugprone-empty-catch): the lock has gone with the connection.
      }
    }

   private:
    OnServer& database_;
    std::string pipeline_;
  };

  [[nodiscard]] bool is_mysql() const { return address_.database() == Database::mysql; }

  // MySQL's locks belong to the server, not to a database.
  [[nodiscard]] std::uint64_t key_of(const std::string& pipeline) const {
    return hash64(pipeline, hash64(address_.home())) >> 1U;
  }

  // A process that has just been killed takes a moment to let go.
  bool lock(const std::string& pipeline) {
    const std::string sql = is_mysql() ? fmt::format("SELECT GET_LOCK('tailrace state {}', 0)", key_of(pipeline))
                                       : fmt::format("SELECT pg_try_advisory_lock({})::int", key_of(pipeline));
    for (const Deadline give_up = Clock::now() + std::chrono::seconds(2); session_->value(sql) != "1";
         sleep_for(Duration(50), {})) {
      if (Clock::now() > give_up) return false;
    }
    return true;
  }

  void unlock(const std::string& pipeline) {
    execute(is_mysql() ? fmt::format("DO RELEASE_LOCK('tailrace state {}')", key_of(pipeline))
                       : fmt::format("SELECT pg_advisory_unlock({})", key_of(pipeline)));
  }

  void release(const std::string& pipeline) {
    tokens_.erase(pipeline);
    unlock(pipeline);
  }

  bool has_rows(std::string_view table) {
    try {
      return !session_->query(fmt::format("SELECT 1 FROM {} LIMIT 1", table)).rows.empty();
    } catch (const sql::Failure& failure) {
      if (!failure.is_about_a_changed_table()) throw;
      return false;
    }
  }

  void connect() {
    session_ = address_.open_session({});
    if (is_mysql()) {
      // The timeout frees the leases of a host that has vanished.
      execute("SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', wait_timeout = 30");
      execute("USE " + mysql::quote_name(address_.home()));
    } else {
      execute("SET synchronous_commit = on");
    }
    for (const auto& [pipeline, token] : tokens_) {
      if (session_->value("SELECT value FROM _tailrace_meta WHERE name = " + literal("lease " + pipeline)) != token)
        throw in_use(pipeline);
      // The server may not yet have noticed that our last connection is dead.
      if (!lock(pipeline))
        throw Error(ErrorKind::transient, fmt::format(R"(the lease of pipeline "{}" is still locked)", pipeline));
      if (session_->value("SELECT value FROM _tailrace_meta WHERE name = " + literal("lease " + pipeline)) != token)
        throw in_use(pipeline);
    }
  }

  void attempt(const std::function<void()>& work) override {
    bool is_connected = session_ != nullptr;
    try {
      if (!is_connected) connect();
      is_connected = true;
      work();
    } catch (const sql::Failure& failure) {
      if (!is_connected || (failure.kind() == ErrorKind::transient && !failure.is_about_a_lock())) session_.reset();
      if (is_connected && failure.is_about_a_changed_table()) throw Damage("it lacks tailrace's tables");
      std::vector<std::string> remedies = failure.remedies();
      if (failure.kind() == ErrorKind::unfit)
        remedies.emplace_back(
            "`state` must name a database that exists, in which the account may create, read and write tables");
      throw Error(failure.kind(), fmt::format("cannot use the state in {}: {}", place(), failure.what()), remedies);
    } catch (...) {
      if (!is_connected) session_.reset();
      throw;
    }
  }

  const sql::Address address_;
  std::unique_ptr<sql::Session> session_;
  std::map<std::string, std::string> tokens_;  // Of the leases held, by pipeline.
};

}  // namespace

std::unique_ptr<StoreDatabase> server_database(const sql::Address& address, bool create) {
  auto database = std::make_unique<OnServer>(address);
  if (!database->open(create)) return nullptr;
  return database;
}

}  // namespace tailrace
