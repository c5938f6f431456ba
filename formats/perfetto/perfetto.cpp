#include "formats/perfetto/perfetto.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/strings.h"
#include "formats/perfetto/model_rows.h"
#include "formats/perfetto/output_file.h"
#include "formats/perfetto/rows.h"
#include "trace/model/memory_stretches.h"

namespace gapscope::formats {
namespace {

constexpr std::string_view kOpening = R"({"displayTimeUnit":"ns","traceEvents":[)";

bool is_perfetto_export(std::string_view head) {
  return head.starts_with(kOpening) && contains(head, kModelRecordName);
}

/// PyTorch's names where it has one, so that tools written for its traces read ours.
std::string_view category_of(EventKind kind) {
  switch (kind) {
    case EventKind::range: return "user_annotation";
    case EventKind::op: return "cpu_op";
    case EventKind::api: return "cuda_runtime";
    case EventKind::copy: return "gpu_memcpy";
    case EventKind::memset: return "gpu_memset";
    case EventKind::call: return "python_function";
    default: return name_of(kind);
  }
}

class PerfettoWriter {
 public:
  PerfettoWriter(const Trace& trace, const std::filesystem::path& path)
      : trace_(trace), out_(path), layout_(lay_out_rows(trace)) {
    // Viewers read times as doubles, which hold nanoseconds only near zero.
    for (const Event& event : trace.events) extent_.cover({event.start_ns, event.end_ns()});
    for (const MemoryLog& log : trace.memory) {
      for (const MemoryReading& reading : log.readings)
        extent_.cover({reading.start_ns, reading.end_ns});
    }
    if (extent_ == kNoInterval) extent_ = {};
  }

  void write() {
    out_.write(kOpening);
    for_model_rows(trace_, extent_.start_ns, [&](std::string_view row) {
      start_record();
      out_.print(R"("ph":"M","name":"{0}","pid":0,"tid":0,"args":{{"{0}":{1}}}}})",
                 kModelRecordName, row);
    });
    write_names();
    for (size_t log = 0; log < trace_.memory.size(); ++log)
      write_counter(trace_.memory[log], layout_.pid_of_memory_log[log]);
    // In order of time, so that the start of a cut file is of use.
    std::ranges::stable_sort(layout_.order, {},
                             [&](uint32_t index) { return trace_.events[index].start_ns; });
    for (const uint32_t index : layout_.order) write_event(index);
    write_flows();
    out_.write("\n]}\n");
    out_.commit();
  }

 private:
  void start_record() {
    out_.write(is_first_record_ ? "\n{" : ",\n{");
    is_first_record_ = false;
  }

  void write_time(std::string_view key, int64_t time_ns) {
    out_.print(R"(,"{}":{}.{:03})", key, time_ns / 1000, time_ns % 1000);
  }

  void write_place(uint32_t index) {
    const RowLayout::Row& row = layout_.rows[layout_.row_of_event[index]];
    out_.print(R"(,"pid":{},"tid":{})", row.pid, row.tid);
    write_time("ts", trace_.events[index].start_ns - extent_.start_ns);
  }

  void write_names() {
    for (const RowLayout::Group& group : layout_.groups) {
      start_record();
      out_.print(R"("ph":"M","name":"process_name","pid":{},"tid":0,"args":{{"name":{}}}}})",
                 group.pid, json_string(group.name));
    }
    for (const RowLayout::Row& row : layout_.rows) {
      start_record();
      out_.print(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})",
                 row.pid, row.tid, json_string(row.name));
    }
  }

  /// A counter has one value at a time, so it shows the most of each stretch.
  void write_counter(const MemoryLog& log, int64_t pid) {
    const bool is_process = log.device == kWholeProcess;
    const std::string name = json_string(fmt::format(
        "Memory, {}{}{}", log.device, log.framework.empty() ? "" : ", ", log.framework));
    const std::vector<MemoryStretch> stretches = without_gaps(log, extent_.start_ns);
    const bool has_outer = std::ranges::any_of(
        stretches, [](const MemoryStretch& stretch) { return stretch.outer_bytes > 0; });
    int64_t time_ns = -1;
    for (const MemoryStretch& stretch : stretches) {
      // A peak of one moment would be hidden by a value at the same time.
      time_ns = std::max(time_ns + 1, stretch.at.start_ns - extent_.start_ns);
      start_record();
      out_.print(R"("ph":"C","name":{},"pid":{})", name, pid);
      write_time("ts", time_ns);
      out_.print(R"(,"args":{{"bytes":{})", stretch.most_bytes);
      if (has_outer) {
        out_.print(R"(,"{}":{})", is_process ? "bytes with workers" : "bytes reserved",
                   std::max(stretch.outer_bytes, stretch.most_bytes));
      }
      out_.write("}}");
    }
  }

  void write_text(std::string_view key, std::string_view text) {
    if (!text.empty()) out_.print(R"("{}":{},)", key, json_string(text));
  }

  void write_event(uint32_t index) {
    const Event& event = trace_.events[index];
    const EventKind kind = trace_.kind(event);
    start_record();
    out_.print(R"("ph":"X","cat":"{}","name":{})", category_of(kind),
               json_string(trace_.name(event.label)));
    write_place(index);
    write_time("dur", event.duration_ns);
    out_.write(R"(,"args":{)");
    if (trace_.role(event) != Role::none) write_text("role", name_of(trace_.role(event)));
    if (const FrameId id = trace_.stacks[event.stack].user_frame; is_set(id)) {
      const Frame& frame = trace_.frames[id];
      write_text("line", fmt::format("{}:{}", trace_.strings[frame.file], frame.line));
    }
    if (runs_on_device(kind)) {
      const Track& track = trace_.tracks[event.track];
      out_.print(R"("device":{},"stream":{},)", track.device, track.number);
    }
    if (event.correlation != 0 && (kind == EventKind::api || runs_on_device(kind))) {
      out_.print(R"("correlation":{},)", event.correlation);
    }
    write_detail(trace_.details[event.detail]);
    out_.print(R"("{}":"{} {} {} {} {}"}}}})", kModelRecordName, index_of(event.label),
               index_of(event.track), index_of(event.stack), index_of(event.detail),
               event.correlation);
  }

  /// Lists go as text: Perfetto would show each number on a line of its own.
  void write_detail(const Detail& detail) {
    write_text("shapes", trace_.strings[detail.shapes]);
    write_text("dtypes", trace_.strings[detail.dtypes]);
    write_text("output_shapes", trace_.strings[detail.output_shapes]);
    write_text("output_dtypes", trace_.strings[detail.output_dtypes]);
    write_text("attributes", trace_.strings[detail.attributes]);
    if (is_set(detail.direction)) write_text("direction", name_of(detail.direction));
    if (is_set(detail.host_memory)) write_text("host_memory", name_of(detail.host_memory));
    if (detail.bytes != kUnknown) out_.print(R"("bytes":{},)", detail.bytes);
  }

  /// An arrow has one head, so each kernel of a graph launch gets its own.
  void write_flows() {
    const auto key = [&](const Event& event) {
      return std::array{static_cast<int64_t>(trace_.tracks[event.track].process),
                        event.correlation};
    };
    FlatMap<std::array<int64_t, 2>, uint32_t> launches;
    for (const uint32_t index : layout_.order) {
      const Event& event = trace_.events[index];
      if (trace_.kind(event) == EventKind::api && event.correlation != 0)
        launches.try_emplace(key(event), index);
    }
    for (const uint32_t index : layout_.order) {
      if (!runs_on_device(trace_.kind(trace_.events[index]))) continue;
      const auto launch = launches.find(key(trace_.events[index]));
      if (launch == launches.end()) continue;
      write_flow_end(R"("ph":"s")", index, launch->second);
      write_flow_end(R"("ph":"f","bp":"e")", index, index);
    }
  }

  void write_flow_end(std::string_view phase, uint32_t flow, uint32_t index) {
    start_record();
    out_.print(R"({},"cat":"launch","name":"launch","id":{})", phase, flow + 1);
    write_place(index);
    out_.write("}");
  }

  const Trace& trace_;
  OutputFile out_;
  RowLayout layout_;
  Interval extent_ = kNoInterval;  // times count from its start
  bool is_first_record_ = true;
};

}  // namespace

void export_perfetto(const Trace& trace, const std::filesystem::path& path) {
  refuse_foreign_file(path, is_perfetto_export);
  PerfettoWriter(trace, path).write();
}

}  // namespace gapscope::formats
