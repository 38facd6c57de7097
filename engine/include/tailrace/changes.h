#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/value.h"

// What a callback is given. All of these are views that last until the callback returns.
namespace tailrace {

struct Record;
class Encoder;

// A row image, or a key. Its columns are in the table's order, or the key's.
class Row {
 public:
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::string_view name(std::size_t index) const;
  [[nodiscard]] Value value(std::size_t index) const;
  // Absent if there is no such column.
  [[nodiscard]] Value operator[](std::string_view column) const;
  // A JSON object, as in an event.
  [[nodiscard]] std::string json() const;

 private:
  friend class Change;
  Row(const Record& record, const Value* image) : record_(&record), image_(image) {}

  [[nodiscard]] std::size_t column_at(std::size_t index) const;

  const Record* record_;
  const Value* image_;  // Null for the key.
};

// One event. docs/events.md describes its fields. Not every event is about a row: look at op().
class Change {
 public:
  [[nodiscard]] Op op() const;
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::uint64_t seq() const { return seq_; }
  [[nodiscard]] std::string_view db() const;
  // Empty except on PostgreSQL.
  [[nodiscard]] std::string_view schema() const;
  [[nodiscard]] std::string_view table() const;
  [[nodiscard]] std::int64_t ts_ms() const;
  // Empty where it is not known.
  [[nodiscard]] std::string_view tx() const;

  // Without columns if the table has no key, or the event no row.
  [[nodiscard]] Row key() const { return {*record_, nullptr}; }
  [[nodiscard]] std::optional<Row> before() const;
  [[nodiscard]] std::optional<Row> after() const;

  // The whole event as a file sink writes it, without the newline.
  [[nodiscard]] std::string json() const;

 private:
  friend class Changes;
  Change(const Record& record, std::uint64_t seq, Encoder& encoder) : record_(&record), seq_(seq), encoder_(&encoder) {}

  const Record* record_;
  std::uint64_t seq_;
  Encoder* encoder_;
};

// A batch of events, in order. It is never empty.
class Changes {
 public:
  class Iterator {
   public:
    using value_type = Change;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const Changes& changes, std::size_t index) : changes_(&changes), index_(index) {}

    Change operator*() const { return (*changes_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {*changes_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const Changes* changes_ = nullptr;
    std::size_t index_ = 0;
  };

  // Only tailrace makes these.
  Changes(const Record* records, std::size_t size, std::uint64_t first_seq, Encoder& encoder)
      : records_(records), size_(size), first_seq_(first_seq), encoder_(&encoder) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Change operator[](std::size_t index) const;
  [[nodiscard]] Iterator begin() const { return {*this, 0}; }
  [[nodiscard]] Iterator end() const { return {*this, size_}; }

 private:
  const Record* records_;
  std::size_t size_;
  std::uint64_t first_seq_;
  Encoder* encoder_;
};

}  // namespace tailrace
