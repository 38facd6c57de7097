#include "strategies/log/postgres/wal_strategy.h"

#include <fmt/core.h>

#include <tuple>

#include "core/text.h"
#include "strategies/log/postgres/check.h"
#include "strategies/log/postgres/installer.h"
#include "strategies/log/postgres/wal_source.h"

namespace tailrace::postgres {
namespace {

// Empty for "now".
std::optional<Lsn> resolve(WalServer& server, std::string_view where) {
  const std::optional<Lsn> lsn = parse_lsn(where);
  if (!lsn && where != "now") {
    throw Error(ErrorKind::unfit, fmt::format(R"("{}" is not a place in PostgreSQL's log)", printable(where)),
                {R"(write "now", or an LSN such as "16/B374D848"; the log cannot be searched by time)"});
  }
  const std::optional<Slot> slot = server.slot(server.name());
  if (!slot || slot->is_lost) throw server.not_installed();
  if (lsn && *lsn < slot->confirmed) {
    throw Error(ErrorKind::data_loss,
                fmt::format("the replication slot has nothing before {}", lsn_text(slot->confirmed)),
                {"name that place or a later one"});
  }
  if (lsn && *lsn > server.inserted())
    throw Error(ErrorKind::unfit, fmt::format("the log ends before {}", where), {R"(for its end, write "now")"});
  return lsn;
}

class WalStrategy final : public Strategy {
 public:
  WalStrategy(Capture capture, Endpoint endpoint, std::optional<std::uint64_t> max_backlog)
      : capture_(std::move(capture)),
        endpoint_(std::move(endpoint)),
        max_backlog_(max_backlog),
        keeper_(capture_, endpoint_, max_backlog) {}

  [[nodiscard]] std::string_view name() const override { return "log"; }

  std::vector<Finding> check(Occasion occasion, std::stop_token cancel) override {
    WalServer server(capture_, endpoint_, cancel);
    return check_source(server, endpoint_, occasion, max_backlog_, cancel);
  }

  std::vector<std::string> install(bool dry_run) override {
    WalServer server(capture_, endpoint_, {});
    return install_slot(server, dry_run);
  }

  std::vector<std::string> uninstall(bool dry_run) override {
    WalServer server(capture_, endpoint_, {});
    return uninstall_slot(server, dry_run);
  }

  std::vector<TableName> tables(std::stop_token cancel) override {
    return Source(endpoint_, std::move(cancel)).tables(capture_.tables);
  }

  Mark locate(std::string_view where, std::stop_token cancel) override {
    WalServer server(capture_, endpoint_, std::move(cancel));
    const std::optional<Lsn> lsn = resolve(server, where);
    return server.mark_at(lsn ? *lsn : server.end());
  }

  void check_start(std::string_view where) override {
    WalServer server(capture_, endpoint_, {});
    std::ignore = resolve(server, where);
  }

  Lag lag(const Mark& mark) override {
    WalServer server(capture_, endpoint_, {});
    try {
      return measure_lag(server, mark, max_backlog_);
    } catch (const Error& error) {
      throw server.stopped_at(mark, error);
    }
  }

  std::unique_ptr<ChangeSource> reader(std::stop_token cancel) override {
    return make_wal_source(capture_, endpoint_, keeper_, std::move(cancel));
  }

  void finish(const HeldMarks& held) override { keeper_.finish(held); }

 private:
  const Capture capture_;
  const Endpoint endpoint_;
  const std::optional<std::uint64_t> max_backlog_;
  SlotKeeper keeper_;
};

}  // namespace

std::unique_ptr<Strategy> make_wal_strategy(Capture capture, Endpoint endpoint,
                                            std::optional<std::uint64_t> max_backlog) {
  return std::make_unique<WalStrategy>(std::move(capture), std::move(endpoint), max_backlog);
}

std::map<TableName, Finding> wal_obstacles(const Capture& capture, const Endpoint& endpoint) {
  WalServer server(capture, endpoint, {});
  std::map<TableName, Finding> obstacles;
  for (const auto& [oid, table] : look_at_all(server).tables) {
    if (table.obstacle) obstacles.emplace(table.shape.name, *table.obstacle);
  }
  return obstacles;
}

}  // namespace tailrace::postgres
