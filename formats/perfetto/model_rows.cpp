#include "formats/perfetto/model_rows.h"

#include <span>

#include "base/json_text.h"

namespace gapscope::formats {
namespace {

class RowWriter {
 public:
  RowWriter(const Trace& trace, const std::function<void(std::string_view)>& write)
      : trace_(trace), write_(write) {}

  template <typename... Columns>
  void operator()(std::string_view table, const Columns&... columns) {
    json_.assign(1, '[');
    append_quoted(json_, table);
    (append(columns), ...);
    write_(json_ += ']');
  }

 private:
  template <typename Column>
  void append(const Column& column) {
    json_ += ',';
    if constexpr (std::is_same_v<Column, StringId>) {
      append_quoted(json_, trace_.strings[column]);
    } else if constexpr (std::is_convertible_v<Column, std::string_view>) {
      append_quoted(json_, column);
    } else if constexpr (std::is_same_v<Column, std::vector<int64_t>>) {
      json_ += std::to_string(column.size());
      for (const int64_t number : column) append(number);
    } else {
      json_ += std::to_string(static_cast<int64_t>(column));
    }
  }

  const Trace& trace_;
  const std::function<void(std::string_view)>& write_;
  std::string json_;
};

template <typename Id, typename Row, typename Visit>
void for_each(const InternTable<Id, Row>& table, const Visit& visit) {
  for (size_t id = 1; id < table.id_limit(); ++id) visit(table[static_cast<Id>(id)]);
}

/// The rows after a log's own belong to it.
void write_memory_rows(const MemoryLog& log, RowWriter& row) {
  row("memory_log", log.process, log.device, log.framework, log.is_exact, log.peak_ns,
      log.peak_bytes, log.peak_reserved_bytes, log.most_activation_bytes,
      log.largest_activation_bytes, log.limit_bytes, log.spare_bytes, name_of(log.limit),
      log.workers, log.copied_bytes, log.survived_failures);
  for (const MemoryLine& l : std::span(log.lines).subspan(1))
    row("memory_line", l.file, l.line, l.function, l.source);
  for (const MemoryOwner& o : log.owners) {
    row("memory_owner", o.line, o.module, name_of(o.use), o.freed_in_backward, o.peak_bytes,
        o.last_bytes);
  }
  if (const std::optional<MemoryFailure>& f = log.failure) {
    row("memory_failure", name_of(f->kind), f->time_ns, f->line, f->request_bytes, f->held_bytes,
        f->reserved_bytes);
  }
  for (const MemoryReading& r : log.readings) {
    row("memory_reading", r.start_ns, r.end_ns, r.least_bytes, r.most_bytes, r.reserved_bytes,
        r.workers_bytes, r.parts, r.floors);
  }
}

}  // namespace

void for_model_rows(const Trace& trace, int64_t origin_ns,
                    const std::function<void(std::string_view)>& write) {
  RowWriter row(trace, write);
  const Capture& capture = trace.capture;
  row("capture", origin_ns, capture.source, capture.complete, capture.windowed, capture.dropped);
  for (const auto& [message, count] : capture.warnings) row("warning", message, count);
  if (!trace.samples.empty()) {
    row("warning",
        std::string_view(
            "samples are not exported; report on the original trace for its full ledger"),
        1);
  }
  for (const auto& [key, value] : trace.metadata) row("metadata", key, value);
  for (const auto& [device, name] : trace.device_names) row("device", device, name);
  for (const ProcessId id : trace.processes.ids()) {
    const Process& p = trace.processes[id];
    row("process", p.pid, p.parent_pid, p.host, p.command, p.rank, name_of(p.role), name_of(p.end),
        p.start_ns, p.end_ns);
  }
  for (const TrackId id : trace.tracks.ids()) {
    const Track& t = trace.tracks[id];
    row("track", t.process, name_of(t.kind), t.number, t.device, t.name);
  }
  for_each(trace.frames, [&](const Frame& f) {
    row("frame", f.file, f.function, f.line, name_of(f.owner), f.source);
  });
  for_each(trace.stacks,
           [&](const StackNode& s) { row("stack", s.caller, s.frame, s.user_frame); });
  for_each(trace.details, [&](const Detail& d) {
    row("detail", d.shapes, d.dtypes, d.output_shapes, d.output_dtypes, d.bytes,
        name_of(d.direction), name_of(d.host_memory), d.attributes, d.collective_ranks);
  });
  for_each(trace.labels,
           [&](const Label& l) { row("label", name_of(l.kind), name_of(l.role), l.name); });
  for (const Window& w : trace.windows) row("window", w.process, w.start_ns, w.end_ns);
  for (const Sync& s : trace.syncs) {
    row("sync", s.process, s.correlation, name_of(s.kind), s.stream, s.awaited_stream,
        s.record_correlation);
  }
  for (const MemoryLog& log : trace.memory) write_memory_rows(log, row);
}

}  // namespace gapscope::formats
