#include "tests/harness/server.h"

#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "tests/harness/proxy.h"

namespace tailrace::harness {
namespace {

namespace fs = std::filesystem;

// MySQL's are where scripts/install-servers puts them.
fs::path server_program(const std::string& kind) {
  if (kind == "mariadb") return "/usr/sbin/mariadbd";
  return cache_folder(kind) / "bin/mysqld";
}

std::vector<std::string> command(const std::string& program, const fs::path& folder) {
  std::vector<std::string> words = {program,
                                    "--no-defaults",
                                    "--datadir=" + (folder / "data").string(),
                                    "--tmpdir=" + folder.string(),
                                    "--innodb-flush-log-at-trx-commit=0",
                                    "--skip-innodb-doublewrite"};
  if (geteuid() == 0) words.emplace_back("--user=root");
  return words;
}

// Making a server's files takes many times as long as copying them, so a process makes them once.
fs::path new_data(const std::string& kind, std::vector<std::string> flags) {
  static std::mutex mutex;
  static std::map<std::vector<std::string>, std::unique_ptr<TempDir>> folders;
  std::erase_if(flags, [](const std::string& flag) { return !flag.starts_with("--lower-case-table-names"); });
  std::vector<std::string> key = flags;
  key.push_back(kind);
  const std::scoped_lock lock(mutex);
  if (const auto made = folders.find(key); made != folders.end()) return made->second->path() / "data";
  auto fresh = std::make_unique<TempDir>();
  const fs::path folder = fresh->path();
  std::vector<std::string> setup = command(kind == "mariadb" ? "mariadb-install-db" : server_program(kind), folder);
  if (kind == "mariadb") {
    setup.insert(setup.end(), {"--auth-root-authentication-method=normal", "--skip-test-db"});
  } else {
    setup.emplace_back("--initialize-insecure");
  }
  setup.insert(setup.end(), flags.begin(), flags.end());
  output_of(setup);
  fs::remove(folder / "data/auto.cnf");  // Each server makes a UUID of its own.
  folders.emplace(std::move(key), std::move(fresh));
  return folder / "data";
}

}  // namespace

std::string Server::why_missing(const std::string& kind) {
  if (fs::exists(server_program(kind))) return {};
  if (kind == "mariadb") return "mariadb is not installed: install the package mariadb-server";
  return kind + " is not installed: get micromamba (https://mamba.readthedocs.io), then run scripts/install-servers";
}

Server::Server(std::string kind, std::vector<std::string> flags, std::vector<std::string> environment)
    : Host(std::move(kind)), flags_(std::move(flags)), environment_(std::move(environment)), port_(free_port()) {
  if (const std::string why = why_missing(this->kind()); !why.empty()) throw std::runtime_error(why);
  fs::copy(new_data(this->kind(), flags_), data(), fs::copy_options::recursive);
  start();
  script("mysql", fmt::format("CREATE USER reader IDENTIFIED BY '{0}', owner IDENTIFIED BY '{0}';"
                              "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader;"
                              "GRANT PROCESS, REPLICATION CLIENT ON *.* TO owner; GRANT ALL ON `app%`.* TO owner;",
                              password));
}

void Server::start() {
  std::vector<std::string> words = command(server_program(kind()), folder_.path());
  words.insert(words.end(), {fmt::format("--port={}", port_), "--bind-address=127.0.0.1",
                             "--socket=" + (folder_ / "socket").string(), fmt::format("--server-id={}", port_),
                             "--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--default-time-zone=+05:30",
                             "--max-allowed-packet=128M", "--log-bin-trust-function-creators=1"});
  if (!is_mariadb() && kind() != "mysql57")
    words.insert(words.end(), {"--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--mysqlx=OFF"});
  words.insert(words.end(), flags_.begin(), flags_.end());
  process_ = std::make_unique<Process>(words, Process::Options{.environment = environment_});
  const auto answers = [&] {
    try {
      return value("SELECT 1") == "1";
    } catch (const Error&) {
      return !process_->is_running();
    }
  };
  if (!eventually(answers) || !process_->is_running())
    throw std::runtime_error(kind() + " does not start:\n" + process_->err());
}

void Server::stop(int signal) { process_->stop(signal); }

fs::path Server::program(std::string_view name) const { return server_program(kind()).parent_path() / name; }

std::string Server::url(std::string_view db, std::uint16_t through_port) const {
  return fmt::format("mysql://reader:{}@127.0.0.1:{}/{}", password_in_url, through_port != 0 ? through_port : port_,
                     db);
}

std::string Server::owner_url(std::string_view db) const {
  return fmt::format("mysql://owner:{}@127.0.0.1:{}/{}", password_in_url, port_, db);
}

std::unique_ptr<mysql::Session> Server::connect(std::string_view db) const {
  auto session = std::make_unique<mysql::Session>(mysql::Endpoint{.user = "root",
                                                                  .options = {.socket = (folder_ / "socket").string(),
                                                                              .tls = TlsMode::disabled,
                                                                              .read_timeout = default_patience}},
                                                  std::stop_token());
  session->query("SET character_set_results = utf8mb4, sql_mode = DEFAULT, lock_wait_timeout = 60");
  if (!db.empty()) session->query("USE " + mysql::quote_name(db));
  return session;
}

void Server::script(const std::string& db, const std::string& sql) const {
  output_of({"mariadb", "--no-defaults", "--user=root", "--socket=" + (folder_ / "socket").string(), "--comments",
             "--binary-mode", "--local-infile", "--max-allowed-packet=128M", "--default-character-set=utf8mb4", db},
            {.input = sql});
}

std::string Server::create_database() {
  std::string db = next_database();
  connect()->query(fmt::format("CREATE DATABASE {} CHARSET utf8mb4", db));
  return db;
}

std::string Server::log_file() const { return connect()->query("SHOW BINARY LOGS").rows.back()[0]; }

std::string Server::log_end() const {
  const std::vector<std::string> last = connect()->query("SHOW BINARY LOGS").rows.back();
  return last[0] + ":" + last[1];
}

// A file stays while the connection of a reader that has left, or a checkpoint, still holds it.
void Server::purge_logs() const {
  const std::unique_ptr<mysql::Session> session = connect();
  const auto only_one_is_left = [&] {
    session->query(fmt::format("PURGE BINARY LOGS TO '{}'", log_file()));
    return session->query("SHOW BINARY LOGS").rows.size() == 1;
  };
  if (!eventually(only_one_is_left)) throw std::runtime_error("the old logs cannot be purged");
}

}  // namespace tailrace::harness
