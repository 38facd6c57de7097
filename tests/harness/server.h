#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/mysql/session.h"
#include "tests/harness/process.h"

namespace tailrace::harness {

// A throwaway server on a free loopback port, set up as users have theirs: default row metadata, and a time zone other
// than UTC. The kinds are mariadb, mysql57 (without GTIDs), mysql80, mysql84 and mysql9.
class Server {
 public:
  // The account of url() has SELECT and the two replication privileges, and this password.
  static constexpr std::string_view password = "s3cr@t:pa/ss";
  static constexpr std::string_view password_in_url = "s3cr%40t%3Apa%2Fss";

  // Why a server of this kind cannot be started here, and how to get one. Empty if it can.
  [[nodiscard]] static std::string why_missing(const std::string& kind);

  // `flags` come last on the server's command line.
  explicit Server(std::string kind, std::vector<std::string> flags = {});

  [[nodiscard]] const std::string& kind() const { return kind_; }
  [[nodiscard]] bool is_mariadb() const { return kind_ == "mariadb"; }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::filesystem::path data() const { return folder_ / "data"; }
  // One of the programs that come with a MySQL server.
  [[nodiscard]] std::filesystem::path program(std::string_view name) const;

  [[nodiscard]] std::string url(std::string_view db, std::uint16_t through_port = 0) const;

  // As root, with the server's default sql_mode, in UTC and utf8mb4.
  [[nodiscard]] std::unique_ptr<mysql::Session> connect(std::string_view db = {}) const;
  [[nodiscard]] std::string value(std::string_view sql) const { return connect()->value(sql); }
  // Through the command-line client, in one session.
  void script(const std::string& db, const std::string& sql) const;

  [[nodiscard]] std::string create_database();
  [[nodiscard]] std::string log_file() const;
  // FILE:OFFSET
  [[nodiscard]] std::string log_end() const;
  // Removes all but the current file.
  void purge_logs() const;

  void stop(int signal);
  void start();

 private:
  [[nodiscard]] std::vector<std::string> command(const std::string& program) const;

  std::string kind_;
  std::vector<std::string> flags_;
  std::uint16_t port_;
  TempDir folder_;
  std::unique_ptr<Process> process_;
  int databases_ = 0;
};

}  // namespace tailrace::harness
