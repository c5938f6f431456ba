#include "formats/nsys/nsys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/error.h"
#include "formats/events/builder.h"
#include "formats/events/nvtx_names.h"
#include "formats/events/torch_names.h"
#include "formats/nsys/nsys_tables.h"
#include "trace/model/hardware.h"

namespace gapscope::formats {
namespace {

using Row = sqlite::Statement;

constexpr std::string_view kKernels = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr std::string_view kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr std::string_view kMemsets = "CUPTI_ACTIVITY_KIND_MEMSET";
constexpr std::string_view kCalls = "CUPTI_ACTIVITY_KIND_RUNTIME";
constexpr std::string_view kRanges = "NVTX_EVENTS";

// Indexed by CUPTI's numbers; 11 to 13 are migrations of unified memory.
constexpr auto kCopyKinds =
    std::to_array<std::string_view>({"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD",
                                     "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"});
constexpr auto kMemoryKinds = std::to_array<std::string_view>(
    {"Pageable", "Pinned", "Device", "Array", "Managed", "Device", "Managed"});

template <size_t Count>
std::string_view spelling(const std::array<std::string_view, Count>& names, const Row& row,
                          int column) {
  const auto index = static_cast<uint64_t>(row.integer_or(column, kUnknown));
  return index < Count ? names[index] : "Unknown";
}

std::optional<int64_t> optional(const Row& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional(row.integer(column));
}

/// CUPTI writes all ones where a stream or event does not apply.
bool is_id(const Row& row, int column) {
  return row.integer_or(column, kUnknown) >= 0 && row.integer(column) != UINT32_MAX;
}

/// A global id packs a machine, a process and a thread; the last two have 24 bits each.
constexpr int64_t kIdMask = 0xffffff;
int64_t process_key(int64_t global_id) { return global_id >> 24U; }

class NsysReader {
 public:
  NsysReader(const std::filesystem::path& path, const Progress& progress)
      : tables_(path), progress_(progress) {
    for (const std::string_view table : {kKernels, kCopies, kMemsets, kCalls, kRanges}) {
      expected_events_ += tables_.count(table);
    }
    if (tables_.cut_short()) builder_.mark_cut_short();
    if (!tables_.has("StringIds") && !tables_.cut_short()) {
      throw InputError(fmt::format(
          "{} is a SQLite database, but not from gapscope or Nsight Systems; give a trace instead",
          path.string()));
    }
  }

  Trace read() {
    trace_.capture.source = "nsys";
    // These can hold the environment, so only those that name an event or thread enter the trace.
    tables_.for_rows("StringIds", {"id", "value"},
                     [&](const Row& r) { strings_[r.integer(0)] = r.text(1); });
    read_calls();
    read_ranges();
    read_device_work();
    read_syncs();
    read_overhead();
    read_names();
    if (const int64_t graphs = tables_.count("CUPTI_ACTIVITY_KIND_GRAPH_TRACE"); graphs > 0) {
      trace_.capture.warn(
          "CUDA graphs were traced whole, so their kernels are missing; profile with "
          "--cuda-graph-trace=node",
          graphs);
    }
    builder_.drop_zero_timestamps();
    return std::move(trace_);
  }

 private:
  std::string_view string(const Row& row, int column) {
    const auto found = strings_.find(row.integer_or(column, kUnknown));
    return found != strings_.end() ? found->second : std::string_view();
  }

  ProcessId process(int64_t global_id) {
    ProcessId& id = processes_[process_key(global_id)];
    if (!is_set(id)) id = trace_.processes.add({.pid = process_key(global_id) & kIdMask});
    return id;
  }

  TrackId thread(int64_t global_id) {
    TrackId& id = threads_[global_id];
    if (!is_set(id))
      id = trace_.tracks.add({process(global_id), TrackKind::thread, global_id & kIdMask});
    return id;
  }

  TrackId stream(int64_t global_id, int64_t device, int64_t number) {
    device = std::max<int64_t>(device, 0);
    TrackId& id = streams_[{process_key(global_id), device, number}];
    if (!is_set(id))
      id = trace_.tracks.add({process(global_id), TrackKind::stream, number, device});
    return id;
  }

  /// A stream's id is unique in its process, and the synchronization tables number devices as
  /// CUDA_VISIBLE_DEVICES does, unlike the others. None for a stream that did no work.
  [[nodiscard]] TrackId working_stream(int64_t global_id, int64_t number) const {
    for (const auto& [key, id] : streams_) {
      if (key[0] == process_key(global_id) && key[2] == number) return id;
    }
    return {};
  }

  /// Adds `event` with the times in the first two columns.
  void add(const Row& row, Event event) {
    if (row.is_null(0) || row.is_null(1))
      return builder_.drop("events without a start or an end were left out");
    event.start_ns = std::clamp(row.integer(0), -kTimeLimitNs, kTimeLimitNs);
    event.duration_ns = std::clamp(row.integer(1), -kTimeLimitNs, kTimeLimitNs) - event.start_ns;
    if (builder_.add(event) && trace_.events.size() % 65536 == 0) {
      progress_(std::min(1.0, static_cast<double>(trace_.events.size()) /
                                  static_cast<double>(expected_events_ + 1)));
    }
  }

  void read_calls() {
    tables_.for_rows(
        kCalls, {"start", "end", "globalTid", "correlationId", "nameId"}, [&](const Row& r) {
          add(r, {.correlation = TraceBuilder::correlation(optional(r, 3)),
                  .label = builder_.label(EventKind::api, without_api_version(string(r, 4))),
                  .track = thread(r.integer(2))});
        });
  }

  void read_ranges() {
    // Push/pop and start/end ranges, from the program (59, 60) or from a text file (70, 71).
    constexpr std::array<int64_t, 4> kRangeTypes = {59, 60, 70, 71};
    tables_.for_rows(
        kRanges, {"start", "end", "globalTid", "eventType", "text", "textId"}, [&](const Row& r) {
          if (std::ranges::find(kRangeTypes, r.integer(3)) == kRangeTypes.end()) return;
          Event event = describe_nvtx_range(builder_, r.text(4).empty() ? string(r, 5) : r.text(4));
          event.track = thread(r.integer(2));
          add(r, event);
        });
  }

  /// Columns 2 to 5 are the process, device, stream and correlation.
  void add_device_event(const Row& r, EventKind kind, std::string_view name, const Detail& detail) {
    add(r, {.correlation = TraceBuilder::correlation(optional(r, 5)),
            .label = builder_.label(kind, name),
            .track = stream(r.integer(2), r.integer(3), r.integer(4)),
            .detail = trace_.details.intern(detail)});
  }

  void read_device_work() {
    tables_.for_rows(
        kKernels,
        {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "demangledName",
         "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"},
        [&](const Row& r) {
          const auto triple = [&](int at) {
            return r.is_null(at) ? ""
                                 : fmt::format("[{},{},{}]", r.integer(at), r.integer(at + 1),
                                               r.integer(at + 2));
          };
          const std::string attributes =
              Attributes().numbers("grid", triple(8)).numbers("block", triple(11)).json();
          add_device_event(r, EventKind::kernel, string(r, string(r, 6).empty() ? 7 : 6),
                           {.attributes = builder_.string(attributes)});
        });
    tables_.for_rows(kCopies,
                     {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "bytes",
                      "copyKind", "srcKind", "dstKind"},
                     [&](const Row& r) {
                       const std::string name =
                           fmt::format("Memcpy {} ({} -> {})", spelling(kCopyKinds, r, 7),
                                       spelling(kMemoryKinds, r, 8), spelling(kMemoryKinds, r, 9));
                       Detail detail = copy_detail_from_name(name);
                       detail.bytes = TraceBuilder::bytes(optional(r, 6));
                       add_device_event(r, EventKind::copy, name, detail);
                     });
    tables_.for_rows(
        kMemsets, {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "bytes"},
        [&](const Row& r) {
          add_device_event(r, EventKind::memset, "Memset",
                           {.bytes = TraceBuilder::bytes(optional(r, 6))});
        });
  }

  void read_syncs() {
    const std::initializer_list<std::string_view> columns = {"globalPid", "deviceId", "streamId",
                                                             "correlationId", "eventId"};
    // An event is recorded again and again; a wait means the last record before it.
    std::map<std::array<int64_t, 3>, TrackId> records;  // by process, event and correlation
    tables_.for_rows("CUPTI_ACTIVITY_KIND_CUDA_EVENT", columns, [&](const Row& r) {
      if (!is_id(r, 2)) return;
      records[{process_key(r.integer(0)), r.integer(4), r.integer(3)}] =
          working_stream(r.integer(0), r.integer(2));
    });
    tables_.for_rows("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", columns, [&](const Row& r) {
      if (r.is_null(3)) return;
      Sync sync{process(r.integer(0)), TraceBuilder::correlation(r.integer(3))};
      // Some releases write the wrong syncType, but which ids are present tells the same.
      if (is_id(r, 2)) {
        sync.kind = is_id(r, 4) ? SyncKind::stream_wait : SyncKind::stream;
        sync.stream = working_stream(r.integer(0), r.integer(2));
      } else {
        sync.kind = is_id(r, 4) ? SyncKind::event : SyncKind::device;
      }
      const std::array key = {process_key(r.integer(0)), r.integer(4), r.integer(3)};
      if (const auto after = records.lower_bound(key); after != records.begin()) {
        const auto& [record, track] = *std::prev(after);
        if (record[0] == key[0] && record[1] == key[1]) {
          sync.awaited_stream = track;
          sync.record_correlation = TraceBuilder::correlation(record[2]);
        }
      }
      trace_.syncs.push_back(sync);
    });
  }

  void read_overhead() {
    tables_.for_rows(
        "PROFILER_OVERHEAD", {"start", "end", "globalTid", "nameId"}, [&](const Row& r) {
          if (!threads_.contains(r.integer(2))) return;
          add(r, {.label = builder_.label(EventKind::range, Role::profiler, string(r, 3)),
                  .track = thread(r.integer(2))});
        });
  }

  void read_names() {
    tables_.for_rows("ThreadNames", {"globalTid", "nameId"}, [&](const Row& r) {
      if (threads_.contains(r.integer(0)))
        trace_.tracks[thread(r.integer(0))].name = builder_.text(string(r, 1));
    });
    tables_.for_rows("PROCESSES", {"globalPid", "name"}, [&](const Row& r) {
      if (processes_.contains(process_key(r.integer(0)))) {
        trace_.processes[process(r.integer(0))].command = builder_.text(r.text(1));
      }
    });
    tables_.for_rows(
        "TARGET_INFO_GPU", {"id", "name", "smCount", "computeMajor", "computeMinor", "totalMemory"},
        [&](const Row& r) {
          if (!r.text(1).empty()) trace_.device_names[r.integer(0)] = builder_.text(r.text(1));
          store_gpu_properties(
              r.integer(0),
              {r.integer(2), compute_capability(r.integer(3), r.integer(4)), r.integer(5)}, trace_);
        });
    tables_.for_rows("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"}, [&](const Row& r) {
      trace_.metadata["base_time_ns"] = std::to_string(r.integer(0));
    });
  }

  NsysTables tables_;
  const Progress& progress_;
  TraceBuilder builder_;
  Trace& trace_ = builder_.trace;
  int64_t expected_events_ = 0;
  std::unordered_map<int64_t, std::string> strings_;
  FlatMap<int64_t, ProcessId> processes_;
  FlatMap<int64_t, TrackId> threads_;
  FlatMap<std::array<int64_t, 3>, TrackId> streams_;
};

}  // namespace

Trace import_nsys(const std::filesystem::path& path, const Progress& progress) {
  return NsysReader(path, progress).read();
}

}  // namespace gapscope::formats
