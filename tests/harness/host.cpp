#include "tests/harness/host.h"

#include "sql/sqlite/session.h"
#include "tests/harness/postgres.h"
#include "tests/harness/server.h"

namespace tailrace::harness {
namespace {

class SqliteFolder final : public Host {
 public:
  SqliteFolder() : Host("sqlite") {}

  std::string create_database() override {
    std::string db = next_database();
    script(db, "PRAGMA journal_mode = WAL;");
    return db;
  }

  [[nodiscard]] std::string reader_url(std::string_view db) const override { return "sqlite:" + file(db); }
  [[nodiscard]] std::string owner_url(std::string_view db) const override { return reader_url(db); }

  [[nodiscard]] std::unique_ptr<sql::Session> session(std::string_view db) const override {
    auto session = std::make_unique<sqlite::Session>(file(db), std::stop_token());
    session->query("PRAGMA synchronous = OFF");
    return session;
  }

  void script(const std::string& db, const std::string& sql) const override {
    output_of({"sqlite3", "-bail", "-cmd", ".timeout 60000", file(db)}, {.input = sql + ";"});
  }

 private:
  [[nodiscard]] std::string file(std::string_view db) const { return folder_ / (std::string(db) + ".db"); }

  TempDir folder_;
};

}  // namespace

std::string Host::why_missing(const std::string& kind) {
  if (kind == "sqlite")
    return std::filesystem::exists("/usr/bin/sqlite3") ? "" : "sqlite is not installed: install the package sqlite3";
  return kind.starts_with("postgres") ? Postgres::why_missing(kind) : Server::why_missing(kind);
}

std::unique_ptr<Host> Host::start_kind(const std::string& kind) {
  if (kind == "sqlite") return std::make_unique<SqliteFolder>();
  if (kind.starts_with("postgres")) return std::make_unique<Postgres>(std::vector<std::string>(), nullptr, kind);
  return std::make_unique<Server>(kind);
}

}  // namespace tailrace::harness
