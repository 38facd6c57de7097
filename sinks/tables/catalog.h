#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sinks/keeping_sink.h"
#include "sinks/tables/table_target.h"

namespace tailrace::tables {

// A table of the target.
struct Copy {
  Table layout;
  bool is_merged = false;
  std::string aside;  // The name, beside it, of the table that it has while a member is loading.
};

// A table of the source, as the sink last heard of it.
struct Member {
  Table source;
  TableName target;
  std::vector<std::string> columns;  // For each of the source's, the layout's name for it.
  bool is_loading = false;           // It is being read again, and its events go to the table aside.
  bool has_echo_snapshot = false;    // It was made from the target's table, and its first snapshot has yet to end.

  // The member in this piece, if it is one. Throws std::exception if it is damaged.
  [[nodiscard]] static std::optional<Member> from_piece(std::string_view name, std::string_view text);
};

// The name of the piece that tells of this copy.
[[nodiscard]] std::string copy_piece(const TableName& target);

// Which tables the sink has made, and what feeds them. It is kept in the target, as pieces.
// A copy without members holds what the source has dropped, or is a merged one that has no shard just now.
class Catalog {
 public:
  Catalog() = default;
  // Throws ErrorKind::data_loss if they are damaged.
  explicit Catalog(const Pieces& pieces);

  // Null if there is none. They last until it is put or erased.
  [[nodiscard]] const Copy* copy(const TableName& target) const;
  [[nodiscard]] const Member* member(const TableName& source) const;
  [[nodiscard]] std::vector<const Member*> members_of(const TableName& target) const;
  [[nodiscard]] const std::map<TableName, Member>& members() const { return members_; }
  // A copy's name that differs from this one only in case, or null.
  [[nodiscard]] const TableName* alike(const TableName& target) const;
  [[nodiscard]] bool has_aside(const TableName& target) const;

  // Of the live table, or of the one aside.
  [[nodiscard]] Binding binding(const Member& member, bool aside) const;

  void put(Copy copy);
  void put(Member member);
  void erase_copy(const TableName& target);
  void erase_member(const TableName& source);

  // Where making a table commits by itself, this is committed first. It lasts until the copy has been put and
  // committed.
  [[nodiscard]] PieceChanges about_to_make(const TableName& target);
  // Also if an earlier run has ended between the two. A table of that name is then the sink's own.
  [[nodiscard]] bool is_making(const TableName& target) const { return making_ == copy_piece(target); }
  void note_made();
  [[nodiscard]] PieceChanges give_up_making();

  [[nodiscard]] bool has_changes() const { return !changes_.empty(); }
  // Since the last call.
  [[nodiscard]] PieceChanges take_changes() { return std::exchange(changes_, {}); }
  // Only those of this member, its copy and its making.
  [[nodiscard]] PieceChanges take_changes(const Member& member);

 private:
  std::map<TableName, Copy> copies_;
  std::map<TableName, Member> members_;
  std::map<TableName, std::set<TableName>> sources_;  // By target.
  std::map<TableName, TableName> by_lower_case_;
  std::string making_;
  PieceChanges changes_;
};

// The table aside: the same layout under another name.
[[nodiscard]] Table aside_of(const Copy& copy);

// Of the column with that name. The number of columns if there is none.
[[nodiscard]] std::size_t index_of(const Table& table, std::string_view column);

}  // namespace tailrace::tables
