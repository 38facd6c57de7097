#include "tests/strategies/log/mysql/helpers.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "core/text.h"

namespace tailrace::test {

std::string inserted_ids(const Events& events) {
  return join_each(afters_of(events, "c"), " ", [](const std::string& row) { return json_at(row, "/id"); });
}

void prepare_xa(const Trial& trial, const std::string& xid, const std::string& statements, const Host* server) {
  const Host& host = server != nullptr ? *server : trial.host();
  std::unique_ptr<sql::Session> session = host.session(trial.db());
  const std::string id = session->value("SELECT CONNECTION_ID()");
  session->query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");  // So that it locks no gaps.
  const std::string script = fmt::format("XA START {0}; {1}; XA END {0}; XA PREPARE {0}", xid, statements);
  for (const std::string_view statement : split(script, ';')) {
    if (!trim(statement).empty()) session->query(statement);
  }
  // The transaction belongs to its session until the server has seen that go.
  session = host.session(trial.db());
  REQUIRE(eventually(
      [&] { return session->value("SELECT COUNT(*) FROM information_schema.processlist WHERE id = " + id) == "0"; }));
}

}  // namespace tailrace::test
