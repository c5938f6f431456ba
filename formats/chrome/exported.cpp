#include "formats/chrome/exported.h"

#include <rapidjson/document.h>

#include <algorithm>

#include "base/text.h"
#include "formats/chrome/chrome_events.h"
#include "trace/secrets/secrets.h"

namespace gapscope::formats {
namespace {

constexpr std::string_view kDamaged = "this record of a gapscope export refers to a missing row";

template <typename Id, typename Rows>
Id checked_id(const JsonCursor& cursor, int64_t value, const Rows& table, int64_t lowest = 0) {
  if (value < lowest || static_cast<size_t>(value) >= table.id_limit()) cursor.fail(kDamaged);
  return static_cast<Id>(value);
}

/// The columns of a row, taken in order; braced lists evaluate from left to right.
class Columns {
 public:
  Columns(std::string_view json, Trace& trace, const JsonCursor& cursor)
      : trace_(trace), cursor_(cursor) {
    const std::string padded = std::string(json).append(RecordParser::kPaddingBytes, '\0');
    row_.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag>(
        padded.data());
  }

  std::string text() {
    if (!row_.IsArray() || next_ >= row_.Size() || !row_[next_].IsString()) {
      cursor_.fail("this record of a gapscope export lacks a column");
    }
    const rapidjson::Value& value = row_[next_++];
    return valid_utf8(masked({value.GetString(), value.GetStringLength()}));
  }
  StringId string() { return trace_.strings.intern(text()); }
  int64_t integer() { return parse_integer(text()).value_or(0); }
  int64_t bounded() { return std::clamp(integer(), 1 - kTimeLimitNs, kTimeLimitNs - 1); }
  int32_t small() { return static_cast<int32_t>(integer()); }
  int64_t size() { return as_size(integer()); }
  /// Their number comes first.
  std::vector<int64_t> sizes(size_t most) {
    std::vector<int64_t> all(below(most + 1));
    for (int64_t& each : all) each = size();
    return all;
  }
  size_t below(size_t limit) {
    const auto value = static_cast<size_t>(integer());
    if (value >= limit) cursor_.fail(kDamaged);
    return value;
  }
  template <typename Enum>
  Enum name() {
    return from_name<Enum>(text());
  }

  ProcessId process() { return checked_id<ProcessId>(cursor_, integer(), trace_.processes, 1); }
  TrackId track() { return checked_id<TrackId>(cursor_, integer(), trace_.tracks); }
  FrameId frame() { return checked_id<FrameId>(cursor_, integer(), trace_.frames); }
  StackId stack() { return checked_id<StackId>(cursor_, integer(), trace_.stacks); }

 private:
  Trace& trace_;
  const JsonCursor& cursor_;
  rapidjson::Document row_;
  rapidjson::SizeType next_ = 0;
};

void add_memory_row(std::string_view table, Columns& c, std::vector<MemoryLog>& logs,
                    const JsonCursor& cursor) {
  if (table == "memory_log") {
    logs.push_back({c.process(), c.text(), c.text(), c.integer() != 0, c.bounded(), c.size(),
                    c.size(), c.size(), c.size(), c.size(), c.size(), c.name<MemoryLimit>(),
                    c.size(), c.size(), std::nullopt, c.size()});
    return;
  }
  if (logs.empty()) cursor.fail(kDamaged);
  MemoryLog& log = logs.back();
  if (table == "memory_line") {
    log.lines.push_back({c.text(), c.small(), c.text(), c.text()});
  } else if (table == "memory_owner") {
    log.owners.push_back({c.below(log.lines.size()), c.text(), c.name<MemoryUse>(),
                          c.integer() != 0, c.size(), c.size()});
  } else if (table == "memory_failure") {
    log.failure = MemoryFailure{c.name<MemoryFailureKind>(),
                                c.bounded(),
                                c.below(log.lines.size()),
                                c.size(),
                                c.size(),
                                c.size()};
  } else if (table == "memory_reading") {
    log.readings.push_back({c.bounded(), c.bounded(), c.size(), c.size(), c.size(), c.size(),
                            c.size(), c.sizes(kMostMemoryLines)});
  }
  if (log.lines.size() > kMostMemoryLines || log.readings.size() > kMostMemoryReadings)
    cursor.fail("this gapscope export has more rows of memory than a trace can hold");
}

}  // namespace

bool ExportedEvents::begins_with(const JsonRecord& record) {
  return record[Field::gapscope].starts_with(R"(["capture",)");
}

void ExportedEvents::add(const JsonRecord& record) {
  if (record[Field::phase] == "M" && record.has(Field::gapscope)) add_row(record[Field::gapscope]);
  if (record[Field::phase] == "X") add_event(record);
}

void ExportedEvents::add_event(const JsonRecord& record) {
  std::string_view ids = record[Field::gapscope];
  if (ids.empty()) return builder_.drop("events added after the export were left out");
  const auto next = [&] {
    const std::string_view word = ids.substr(0, ids.find(' '));
    ids.remove_prefix(std::min(word.size() + 1, ids.size()));
    return parse_integer(word).value_or(kUnknown);
  };
  const Trace& trace = builder_.trace;
  const int64_t offset_ns = event_time_ns(cursor_, record, Field::start_us);
  Event event{origin_ns_ + std::clamp(offset_ns, -2 * kTimeLimitNs, 2 * kTimeLimitNs),
              event_time_ns(cursor_, record, Field::duration_us)};
  event.label = checked_id<LabelId>(cursor_, next(), trace.labels);
  event.track = checked_id<TrackId>(cursor_, next(), trace.tracks, 1);
  event.stack = checked_id<StackId>(cursor_, next(), trace.stacks);
  event.detail = checked_id<DetailId>(cursor_, next(), trace.details);
  event.correlation = next();
  builder_.add(event);
}

void ExportedEvents::add_row(std::string_view json) {
  Trace& trace = builder_.trace;
  Columns c(json, trace, cursor_);
  const std::string table = c.text();
  if (table == "capture") {
    origin_ns_ = c.bounded();
    trace.capture = {c.text(), c.integer() != 0, c.integer() != 0, c.bounded(), {}};
  } else if (table == "warning") {
    const std::string message = c.text();
    trace.capture.warnings[message] = c.bounded();
  } else if (table == "metadata") {
    const std::string key = c.text();
    trace.metadata[key] = c.text();
  } else if (table == "device") {
    const int64_t device = c.integer();
    trace.device_names[device] = c.text();
  } else if (table == "process") {
    trace.processes.add({c.integer(), c.integer(), c.text(), c.text(), c.integer(),
                         c.name<ProcessRole>(), c.name<ProcessEnd>(), c.bounded(), c.bounded()});
  } else if (table == "track") {
    trace.tracks.add({c.process(), c.name<TrackKind>(), c.integer(), c.integer(), c.text()});
  } else if (table == "frame") {
    trace.frames.append({c.string(), c.string(), c.small(), c.name<Owner>(), c.string()});
  } else if (table == "stack") {
    trace.stacks.append({c.stack(), c.frame(), c.frame()});
  } else if (table == "detail") {
    trace.details.append({c.string(), c.string(), c.string(), c.string(),
                          TraceBuilder::bytes(c.integer()), c.name<CopyDirection>(),
                          c.name<HostMemory>(), c.string(), c.small()});
  } else if (table == "label") {
    trace.labels.append({c.name<EventKind>(), c.name<Role>(), c.string()});
  } else if (table == "window") {
    trace.windows.push_back({c.process(), c.bounded(), c.bounded()});
  } else if (table == "sync") {
    trace.syncs.push_back(
        {c.process(), c.integer(), c.name<SyncKind>(), c.track(), c.track(), c.integer()});
  } else if (table.starts_with("memory_")) {
    add_memory_row(table, c, trace.memory, cursor_);
  }
}

}  // namespace gapscope::formats
