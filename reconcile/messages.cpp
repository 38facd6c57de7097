#include "reconcile/messages.h"

#include "core/packing.h"

namespace tailrace::reconcile {
namespace {

TableName unpack_name(Unpacker& in) { return {std::string(in.text()), std::string(in.text()), std::string(in.text())}; }

}  // namespace

void relabel(const std::vector<Relabelling>& changes, TableStates& tables) {
  for (const Relabelling& change : changes) {
    const TableStates::Entry known = tables.find(change.table);
    if (!known || known->drift != change.from) continue;
    TableState state = *known;
    state.drift = change.to;
    tables.put(std::move(state));
  }
}

std::string packed(const std::vector<RowId>& rows) {
  Packer out;
  for (const RowId id : rows) out.number(id);
  return out.bytes();
}

std::vector<RowId> unpack_rows(std::string_view bytes) {
  std::vector<RowId> rows;
  for (Unpacker in(bytes); !in.at_end();) rows.push_back(in.number());
  return rows;
}

std::string packed(const Touched& touched) {
  Packer out;
  out.number(touched.rows.size());
  for (const auto& [id, row] : touched.rows) out.number(id).number(row.images).flag(row.is_replaced);
  for (const TableName& name : touched.tables) out.name(name);
  return out.bytes();
}

Touched unpack_touched(std::string_view bytes) {
  Unpacker in(bytes);
  Touched touched;
  for (std::uint64_t left = in.number(); left > 0; --left) {
    const RowId id = in.number();
    touched.rows[id] = {.images = in.number(), .is_replaced = in.flag()};
  }
  while (!in.at_end()) touched.tables.insert(unpack_name(in));
  return touched;
}

std::string packed(const Mending& mending) {
  Packer out;
  out.name(mending.table);
  for (const Suspect& row : mending.rows) out.number(row.id).text(row.key).number(row.bytes);
  return out.bytes();
}

Mending unpack_mending(std::string_view bytes) {
  Unpacker in(bytes);
  Mending mending{.table = unpack_name(in)};
  while (!in.at_end()) mending.rows.push_back({.id = in.number(), .key = std::string(in.text()), .bytes = in.number()});
  return mending;
}

std::string packed(const std::vector<Relabelling>& changes) {
  Packer out;
  for (const Relabelling& change : changes) {
    out.name(change.table);
    out.text(change.from).text(change.to);
  }
  return out.bytes();
}

std::vector<Relabelling> unpack_relabellings(std::string_view bytes) {
  std::vector<Relabelling> changes;
  for (Unpacker in(bytes); !in.at_end();)
    changes.push_back({unpack_name(in), std::string(in.text()), std::string(in.text())});
  return changes;
}

std::string answer_with(std::string_view body) { return Packer().number(0).text(body).bytes(); }

std::string answer_with(const Error& error) {
  return Packer().number(static_cast<std::uint64_t>(error.kind())).text(error.what()).texts(error.remedies()).bytes();
}

std::string body_of(std::string_view answer) {
  Unpacker in(answer);
  const std::uint64_t kind = in.number();
  std::string text(in.text());
  if (kind != 0) throw Error(static_cast<ErrorKind>(kind), text, in.texts());
  return text;
}

}  // namespace tailrace::reconcile
