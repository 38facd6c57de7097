#include "strategies/log/mysql/log_reader.h"

#include <fmt/compile.h>

#include <iterator>
#include <utility>

#include "core/text.h"
#include "strategies/log/mysql/bytes.h"
#include "tailrace/error.h"

namespace tailrace::mysql {

LogOffset LogOffset::of(std::string_view file_name, std::uint64_t offset) {
  return {.file = parse_number<std::uint64_t>(file_name.substr(file_name.rfind('.') + 1)).value_or(0),
          .offset = offset};
}

LogReader::LogReader(std::unique_ptr<EventInput> input, Start start)
    : input_(std::move(input)), start_(std::move(start)), checksummed_(start_.checksummed) {
  if (start_.mark.gtids) gtids_ = GtidSet::parse(*start_.mark.gtids);
}

Mark LogReader::mark() const {
  Mark mark{.server = start_.server, .file = file_, .file_created = file_created_, .offset = boundary_};
  const LogOffset here{.file = cursor_.file, .offset = boundary_};
  if (file_.empty() || (start_.mark.server == start_.server && here < LogOffset::of(start_.mark))) mark = start_.mark;
  mark.gtids = gtids_ ? std::optional(gtids_->text()) : std::nullopt;
  return mark;
}

std::string_view LogReader::transaction_name() {
  const std::optional<Gtid>& gtid = transaction_.gtid;
  const bool has_source = gtid && !gtid->domain;
  if (!has_source) {
    named_source_.reset();
    source_name_size_ = 0;
  } else if (named_source_ != gtid->source) {
    named_source_ = gtid->source;
    name_ = gtid->source.text();
    source_name_size_ = name_.size();
  }
  name_.resize(source_name_size_);
  const auto out = std::back_inserter(name_);
  if (has_source) {
    fmt::format_to(out, FMT_COMPILE(":{}"), gtid->number);
  } else if (gtid && gtid->domain) {
    fmt::format_to(out, FMT_COMPILE("{}-{}-{}"), *gtid->domain, gtid->server, gtid->number);
  } else {
    fmt::format_to(out, FMT_COMPILE("{}:{}"), file_, boundary_);
  }
  return name_;
}

LogReader::Step LogReader::next(Deadline deadline) {
  if (state_ == State::ending || state_ == State::abandoned) return end();
  while (repeated_ || fetch(deadline)) {
    if (repeated_) event_ = *repeated_;
    repeated_.reset();
    if (start_.from_file_start && is_passed_over()) continue;
    if (const Step step = interpret(); step != Step::none) return step;
  }
  return Step::none;
}

bool LogReader::is_passed_over() {
  const LogOffset wanted = LogOffset::of(start_.mark);
  if (cursor_ > wanted) damaged("no event ends at the position's offset");
  if (cursor_ < wanted) return event_.type != EventType::rotate && event_.type != EventType::format_description;
  start_.from_file_start = false;
  boundary_ = cursor_.offset;
  return true;
}

LogReader::Step LogReader::present(const Event& event) {
  event_ = event;
  if (event.type == EventType::table_map) return Step::table_map;
  if (RowsEvent::is_one(event.type)) return Step::rows;
  parse_query();
  return Step::statement;
}

bool LogReader::fetch(Deadline deadline) {
  if (in_payload_) {
    if (const auto inner = payload_.next()) {
      event_ = Event::parse(*inner, false);
      return true;
    }
    in_payload_ = false;
  }
  const auto bytes = input_->next(deadline);
  if (!bytes) return false;
  event_ = Event::parse(*bytes, checksummed_);
  bytes_ += bytes->size();
  advance();
  return true;
}

// Headers have 32 bits for the offset, and one transaction can take a file past that.
void LogReader::advance() {
  if (event_.type == EventType::rotate || (event_.type == EventType::heartbeat && event_.body != file_)) return;
  if (event_.end_offset == 0) {
    if (in_transaction() && event_.type != EventType::format_description) cursor_.offset += event_.size;
    return;
  }
  const std::uint32_t distance = event_.end_offset - static_cast<std::uint32_t>(cursor_.offset);
  const bool is_behind = event_.end_offset < cursor_.offset && distance > largest_event * 2;
  if (!is_behind) cursor_.offset += distance;
}

LogReader::Step LogReader::interpret() {
  using enum EventType;
  switch (event_.type) {
    case gtid:
    case anonymous_gtid:
    case tagged_gtid:
    case mariadb_gtid: {
      if (in_transaction()) damaged("a transaction starts within another");
      GtidEvent parsed = GtidEvent::parse(event_);
      const State state = parsed.opens_transaction ? State::open : State::announced;
      return begin(state, std::move(parsed));
    }
    case query:
    case compressed_query:
    case execute_load_query: return on_query();
    case table_map: require_open(); return Step::table_map;
    case EventType::xid: require_open(); return end();
    case xa_prepare:
      require_open();
      if (Bytes(event_.body).take<std::uint8_t>() != 0) return end();  // It commits in one phase.
      state_ = State::ending;
      return Step::prepare;
    case transaction_payload:
      if (in_payload_) damaged("a compressed transaction holds another");
      payload_.open(event_.body);
      in_payload_ = true;
      return Step::none;
    case rotate: return on_rotate();
    case format_description: on_format_description(); return passed();
    case previous_gtids:
    case gtid_list:
      if (!gtids_ && start_.purged && (event_.flags & Event::artificial) == 0) {
        gtids_ = parse_earlier_gtids(event_);
        gtids_->add(*start_.purged);
      }
      return passed();
    case incident:
      throw Error(ErrorKind::data_loss, "the server has logged an incident: changes were made that are not in its log");
    case heartbeat:
    case stop:
    case binlog_checkpoint:
    case start_encryption:
    case ignorable:
    case rows_query:
    case annotate_rows:
    case transaction_context:
    case view_change:
    // These give a logged statement its values, and the statement follows.
    case intvar:
    case rand:
    case user_var:
    case begin_load_query:
    case append_block:
    case delete_file: return passed();
    default:
      if (RowsEvent::is_one(event_.type)) {
        require_open();
        return Step::rows;
      }
      if ((event_.flags & Event::may_be_ignored) != 0) return passed();
      throw Error(ErrorKind::data_loss, fmt::format("the log has an event of type {}, which tailrace does not know",
                                                    static_cast<unsigned>(event_.type)));
  }
}

LogReader::Step LogReader::on_query() {
  if (state_ == State::between) {  // Servers before 5.7 write no GTID event.
    repeated_ = event_;
    return begin(State::announced, {.commit_ms = std::int64_t{event_.timestamp} * 1000});
  }
  parse_query();
  const std::string_view sql = query_.sql;
  if (sql.starts_with("XA ")) return on_xa(sql.substr(3));
  if (sql == "BEGIN") {
    state_ = State::open;
    return Step::none;
  }
  if (sql == "COMMIT") return end();
  if (state_ == State::announced || sql == "ROLLBACK") state_ = State::ending;
  return sql == "ROLLBACK" ? Step::rollback : Step::statement;
}

void LogReader::parse_query() {
  query_ = QueryEvent::parse(event_);
  if (event_.type != EventType::compressed_query) return;
  inflated_.clear();
  query_.sql = inflate(query_.sql, inflated_);
}

// The server writes these itself, as "COMMIT X'6162',X'',1", whatever the client has typed.
LogReader::Step LogReader::on_xa(std::string_view words) {
  const std::vector<std::string_view> parts = split(words, ' ');
  if (parts.size() < 2) damaged("an XA statement names no transaction");
  const std::string_view verb = parts[0];
  const bool is_mariadb = transaction_.gtid && transaction_.gtid->domain;
  xid_ = to_lower(is_mariadb ? parts[1].substr(0, parts[1].rfind(',')) : parts[1]);
  transaction_.is_xa = true;
  if (verb == "START" || verb == "END") {
    state_ = State::open;
    return Step::none;
  }
  if (verb != "COMMIT" && verb != "ROLLBACK") damaged("an XA statement is of an unknown kind");
  const bool was_prepared = std::exchange(state_, State::ending) == State::announced;
  if (verb == "COMMIT") return was_prepared ? Step::commit_prepared : end();
  return was_prepared ? Step::rollback_prepared : Step::rollback;
}

LogReader::Step LogReader::on_rotate() {
  if (in_transaction()) {
    // A crash cut the file short. The transaction never committed, and its GTID may be given to another.
    repeated_ = event_;
    state_ = State::abandoned;
    return Step::rollback;
  }
  Bytes in(event_.body);
  const auto offset = in.take<std::uint64_t>();
  if (in.rest() != file_) {
    file_ = in.rest();
    file_created_ = start_.mark.server == start_.server && start_.mark.file == file_ ? start_.mark.file_created : 0;
  }
  cursor_ = LogOffset::of(file_, offset);
  boundary_ = offset;
  return Step::moved;
}

void LogReader::on_format_description() {
  checksummed_ = announces_checksums(event_);
  if (file_created_ != 0 && file_created_ != event_.timestamp) {
    throw Error(
        ErrorKind::data_loss,
        fmt::format("the server's {} is not the file that was read before: its log has been reset or replaced", file_));
  }
  file_created_ = event_.timestamp;
}

LogReader::Step LogReader::begin(State state, GtidEvent transaction) {
  state_ = state;
  transaction_ = std::move(transaction);
  return Step::begin;
}

LogReader::Step LogReader::end() {
  if (std::exchange(announces_decision_, false)) {
    if (state_ != State::abandoned) state_ = State::ending;
    return Step::decided;
  }
  if (std::exchange(state_, State::between) == State::abandoned) return Step::end;
  boundary_ = cursor_.offset;
  ++transactions_;
  if (!transaction_.gtid) {
    gtids_.reset();  // A set cannot say that an anonymous transaction has been read.
  } else if (gtids_) {
    gtids_->add(*transaction_.gtid);
  }
  return Step::end;
}

void LogReader::require_open() const {
  if (state_ != State::open) damaged("part of a transaction comes without its start");
}

LogReader::Step LogReader::passed() {
  const bool learned_file = event_.type == EventType::format_description;
  if (in_transaction() || (boundary_ == cursor_.offset && !learned_file)) return Step::none;
  boundary_ = cursor_.offset;
  return Step::moved;
}

}  // namespace tailrace::mysql
