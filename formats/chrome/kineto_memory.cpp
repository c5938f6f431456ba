#include "formats/chrome/kineto_memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/memory/memory_replay.h"
#include "formats/memory/memory_sites.h"

namespace gapscope::formats {
namespace {

// Of c10::DeviceType.
constexpr int64_t kCpuType = 0;
constexpr int64_t kCudaType = 1;
constexpr int64_t kHipType = 6;

/// Below this are the few scalars that any program on a GPU keeps on the CPU.
constexpr int64_t kNotableCpuBytes = 1'000'000;
constexpr const char* kOlderTensorsWarning =
    "the CPU's memory lacks any tensors that were made before the profiler started, since PyTorch "
    "does not count them";

}  // namespace

void KinetoMemory::add(const JsonRecord& record) {
  const bool is_refused = record[Field::name] == "[OutOfMemory]";
  if (!is_refused && record[Field::name] != "[memory]") return;
  if (!record.has(Field::total_allocated)) {
    // Their sum would only be the change since the profiler started.
    builder_.trace.capture.warn("memory events without a total were left out");
    return;
  }
  const auto time_ns = parse_scaled(record[Field::start_us], 3);
  const auto bytes = record.integer(Field::changed_bytes);
  const auto total = record.integer(Field::total_allocated);
  const auto type = record.integer(Field::device_type);
  const int64_t device = record.integer(Field::device_id).value_or(kUnknown);
  const bool is_on_gpu = type == kCudaType || type == kHipType;
  if (!time_ns || *time_ns <= -kTimeLimitNs || *time_ns >= kTimeLimitNs || !bytes || !total ||
      !type || (is_on_gpu && (device < 0 || device > INT8_MAX))) {
    return builder_.drop("damaged memory events were left out");
  }
  if (!is_on_gpu && type != kCpuType) return;

  const auto size = [&](int64_t value, int64_t lowest) {
    const int64_t kept = std::clamp(value, lowest, kMemoryLimitBytes - 1);
    // A request may be refused just because it is absurd.
    if (kept != value && !is_refused)
      builder_.trace.capture.warn("sizes of memory were out of range, and were cut to it");
    return kept;
  };
  const int64_t pid = lanes_.number(record[Field::pid]);
  changes_[{pid, is_on_gpu ? device : kUnknown}].push_back(
      {.time_ns = *time_ns,
       .bytes = size(*bytes, is_refused ? 0 : 1 - kMemoryLimitBytes),
       .address = record.integer(Field::address).value_or(0),
       .allocated_bytes = size(*total, 0),
       .reserved_bytes = size(record.integer(Field::total_reserved).value_or(0), 0),
       .thread = threads_.intern({pid, lanes_.number(record[Field::tid])}),
       .is_refused = is_refused});
}

void KinetoMemory::drop_zero_timestamps() {
  const std::vector<Event>& events = builder_.trace.events;
  if (std::ranges::any_of(events, [](const Event& event) { return event.start_ns <= 0; })) return;
  for (auto& [owner, changes] : changes_) {
    const size_t count =
        std::erase_if(changes, [](const MemoryChange& change) { return change.time_ns == 0; });
    builder_.drop("damaged memory events were left out", static_cast<int64_t>(count));
  }
  std::erase_if(changes_, [](const auto& entry) { return entry.second.empty(); });
}

void KinetoMemory::finish() {
  if (changes_.empty()) return;
  drop_zero_timestamps();
  Trace& trace = builder_.trace;
  std::map<int64_t, ProcessId> processes;
  FlatMap<ChromeLanes::Lane, TrackId> tracks;
  for (const TrackId id : trace.tracks.ids()) {
    const Track& track = trace.tracks[id];
    const int64_t pid = trace.processes[track.process].pid;
    processes[pid] = track.process;
    tracks[{pid, track.number, track.device}] = id;
  }
  const MemorySites sites(trace);
  for (auto& [owner, changes] : changes_) {
    const auto process = processes.find(owner.first);
    if (process == processes.end()) {
      builder_.drop("memory events of a process without other events were left out",
                    std::ssize(changes));
      continue;
    }
    for (MemoryChange& change : changes) change.thread = tracks[threads_[change.thread]];
    std::ranges::stable_sort(changes, {}, &MemoryChange::time_ns);
    sites.locate(process->second, changes);
    MemoryLog& log = trace.memory.emplace_back(replay_memory(changes, trace));
    log.process = process->second;
    log.framework = "torch";
    const bool is_on_cpu = owner.second == kUnknown;
    log.device = is_on_cpu ? std::string(kCpuDevice) : fmt::format("cuda:{}", owner.second);
    if (is_on_cpu && log.peak_bytes >= kNotableCpuBytes)
      trace.capture.warnings[kOlderTensorsWarning] = 1;
  }
}

}  // namespace gapscope::formats
