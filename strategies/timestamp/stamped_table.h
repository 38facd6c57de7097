#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/source.h"
#include "strategies/timestamp/settings.h"
#include "strategies/timestamp/stamp_format.h"

namespace tailrace::timestamp {

// How to read one table by its stamps. Rows have the columns that events show, and after them the stamp and the mark
// of a soft delete if those are not among them.
class StampedTable {
 public:
  // Throws ErrorKind::unfit if the table lacks what the options name, or a key.
  StampedTable(const sql::TableFacts& facts, const Table& shown, Options options);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Table& by_key() const { return by_key_; }
  [[nodiscard]] const Table& by_stamp() const { return by_stamp_; }
  [[nodiscard]] const Column& stamp_column() const { return by_key_.columns[stamp_]; }

  [[nodiscard]] bool is_indexed() const { return is_indexed_; }
  // An index in the order of by_stamp(). Without one, pages would each sort all the rows that share a stamp.
  [[nodiscard]] const std::optional<std::string>& paging_index() const { return paging_index_; }
  [[nodiscard]] bool is_stamped_by_server() const { return is_stamped_by_server_; }
  // Why a row's stamp may lie before the horizon's bound, if it may.
  [[nodiscard]] std::string doubt(const sql::Horizon& horizon) const;
  // How far before the bound the watermark stays.
  [[nodiscard]] Duration overlap(const sql::Horizon& horizon) const;

  [[nodiscard]] const Value& stamp_of(const Value* row) const { return row[stamp_]; }
  [[nodiscard]] bool is_deleted(const Value* row) const;

  // Empty while no row tells. It asks the source only until one does.
  [[nodiscard]] std::optional<StampFormat> format(sql::Source& source, const sql::Horizon& horizon);
  // The latest instant up to now that a row is stamped with, or `dawn`.
  [[nodiscard]] Micros newest(sql::Source& source, const StampFormat& format, Micros now) const;

 private:
  [[nodiscard]] std::size_t add_column(const sql::TableFacts& facts, const std::string& name, std::string_view key);
  [[nodiscard]] Value highest(sql::Source& source, const sql::Scan::Bounds& bounds, Arena& arena) const;

  Options options_;
  Table by_key_;
  Table by_stamp_;
  std::size_t stamp_ = 0;
  std::optional<std::size_t> soft_delete_;
  bool is_indexed_ = false;
  std::optional<std::string> paging_index_;
  bool is_stamped_by_server_ = false;
  std::string sample_;  // Packed. Empty until one has told the format.
};

// The columns that look like the time of a row's last update, the likeliest first.
[[nodiscard]] std::vector<std::string> likely_stamps(const sql::TableFacts& facts);

}  // namespace tailrace::timestamp
