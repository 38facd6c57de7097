#include "tests/soak/sequence.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

namespace tailrace::soak {
namespace {

class Comparison {
 public:
  Comparison(const History& history, const Shapes& shapes, bool is_exact) : is_exact_(is_exact) {
    for (const Transaction& transaction : history) {
      for (const Change& change : transaction.changes)
        rows_[{change.table, change.id}].steps.push_back({&transaction, &change});
    }
    // DDL before a sink's first commit hides the table's earlier changes, which its first snapshot makes up for.
    for (const Shape& shape : shapes)
      tables_.push_back({.shape = shape, .era = shape.is_late || shape.is_altered ? 1 : 0});
  }

  void take(const Delivered& event) {
    Table& table = tables_.at(static_cast<std::size_t>(event.table));
    // A table that is asked for before its first event begins with the `t`.
    const bool is_first = !std::exchange(table.has_begun, true);
    if (event.op == 't' && (table.shape.is_altered || table.shape.is_late || is_first)) ++table.era;
    if (event.op == 't' || event.op == 'e') {
      table.is_complete = event.op == 'e';
    } else if (table.shape.has_key) {
      take(event, table, rows_[{event.table, event.id}]);
    }
  }

  [[nodiscard]] std::uint64_t finish() const {
    for (const auto& [key, row] : rows_) {
      const Table& table = tables_.at(static_cast<std::size_t>(key.first));
      if (is_followed(table, row) && !table.shape.is_dropped && row.sent != std::ssize(row.steps))
        throw std::runtime_error("there is a lost change, " + describe(row.steps.begin()[row.sent]));
    }
    return followed_;
  }

 private:
  struct Step {
    const Transaction* transaction = nullptr;
    const Change* change = nullptr;
  };

  struct Table {
    Shape shape;
    int era = 0;  // A new one begins wherever changes may be left out.
    bool has_begun = false;
    bool is_complete = false;
  };

  struct Row {
    static constexpr Change first_load{.op = 'r'};

    std::vector<Step> steps = {{.change = &first_load}};
    std::ptrdiff_t sent = 1;   // The next step that is to come as a change.
    std::ptrdiff_t shown = 0;  // The last that any event has shown.
    int era = 0;               // In which `sent` was last known.
  };

  [[nodiscard]] bool is_followed(const Table& table, const Row& row) const {
    return is_exact_ && table.shape.has_key && row.era == table.era;
  }

  void take(const Delivered& event, const Table& table, Row& row) {
    const bool allows_gap = !is_followed(table, row);
    const bool may_be_stamped = event.strategy == Delivered::Strategy::timestamp ||
                                (event.strategy == Delivered::Strategy::untold && !is_exact_);
    const bool is_state = event.op == 'r' || may_be_stamped;
    // It does not say which of the row's deletes it is.
    if (event.op == 'd' && allows_gap) return;
    const auto is_it = [&](const Step& step) {
      if (step.change->op == 'd' || event.op == 'd') return step.change->op == event.op;
      return step.change->tag == event.tag && (is_state || step.change->op == event.op);
    };
    const auto found =
        std::find_if(row.steps.begin() + std::max(row.shown, is_state ? 0 : row.sent), row.steps.end(), is_it);
    if (found == row.steps.end())
      fail(event, "was never committed, has come before, or is older than what was last sent");
    row.shown = found - row.steps.begin();
    if (!allows_gap && row.shown >= row.sent + (is_state ? 0 : 1))
      fail(event, "comes after a lost change, " + describe(row.steps.begin()[row.sent]));
    if (!is_state || is_exact_) row.sent = row.shown + 1;
    if (event.op == 'r' || table.is_complete) row.era = table.era;
    if (is_state) return;
    if (!allows_gap) ++followed_;
    if (event.strategy == Delivered::Strategy::log) require_commit_order(event, *found);
  }

  static std::string describe(const Step& step) {
    const Change& change = *step.change;
    return fmt::format("`{}` of row {} of t{} with tag {}", change.op, change.id, change.table, change.tag);
  }

  [[noreturn]] static void fail(const Delivered& event, std::string_view what) {
    throw std::runtime_error(fmt::format("event {}, `{}` of row {} of t{} with tag {}, {}", event.seq, event.op,
                                         event.id, event.table, event.tag, what));
  }

  void require_commit_order(const Delivered& event, const Step& step) {
    if (step.transaction == last_.transaction) {
      if (step.change->tag < last_.change->tag) fail(event, "comes after a later statement of its transaction");
    } else if (!begun_.insert(step.transaction).second) {
      fail(event, "is parted from the rest of its transaction");
    } else if (step.transaction->answered < latest_sent_) {
      fail(event, "comes after a transaction that committed later");
    }
    latest_sent_ = std::max(latest_sent_, step.transaction->sent);
    last_ = step;
  }

  const bool is_exact_;
  std::vector<Table> tables_;
  std::uint64_t followed_ = 0;
  std::map<std::pair<int, int>, Row> rows_;  // By table and id.
  Step last_;
  std::set<const Transaction*> begun_;
  std::uint64_t latest_sent_ = 0;
};

}  // namespace

std::uint64_t require_sequence(const History& history, const Shapes& shapes, const Delivery& delivery, bool is_exact) {
  Comparison comparison(history, shapes, is_exact);
  for (const Delivered& event : delivery) comparison.take(event);
  return comparison.finish();
}

}  // namespace tailrace::soak
