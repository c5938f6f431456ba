#include "recorder/decode/cuda_decoder.h"

#include <fmt/format.h>
#include <unistd.h>

#include <span>

#include "base/strings.h"
#include "base/text.h"
#include "formats/events/builder.h"
#include "formats/events/torch_names.h"
#include "frameworks/frameworks.h"
#include "recorder/native/demangle.h"
#include "trace/model/device_window.h"
#include "trace/model/hardware.h"
#include "trace/model/marks.h"

namespace gapscope::recorder {
namespace {

using State = spool::CudaStatusRecord::State;

/// How long a record waits for the others that belong to it: a few flushes.
constexpr int64_t kHoldNs = 1'500'000'000;

// Indexed by CUPTI's numbers, and spelt as other profilers spell them.
constexpr auto kCopyKinds = std::to_array<std::string_view>(
    {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"});
constexpr auto kMemoryKinds = std::to_array<std::string_view>(
    {"Unknown", "Pageable", "Pinned", "Device", "Array", "Managed", "Device", "Managed"});

std::string_view spelling(std::span<const std::string_view> names, size_t index) {
  return names[index < names.size() ? index : 0];
}

/// "cuMemcpyDtoH_v2_ptds" and "cudaMemcpy_ptds_v7000" as the programmer wrote them.
std::string_view function_as_written(std::string_view name) {
  for (const std::string_view suffix : {"_ptds", "_ptsz"}) name = name.substr(0, name.find(suffix));
  return formats::without_api_version(name);
}

std::string attributes_of(const spool::CudaWork& work) {
  formats::Attributes attributes;
  if (work.grid[0] != 0) {
    attributes.numbers("grid", fmt::format("[{}]", fmt::join(work.grid, ",")))
        .numbers("block", fmt::format("[{}]", fmt::join(work.block, ",")));
  }
  if (work.graph != 0) attributes.text("graph", std::to_string(work.graph));
  if (work.graph_node != 0) attributes.text("graph_node", std::to_string(work.graph_node));
  return attributes.json();
}

/// The second file is WSL's.
bool machine_has_gpu() {
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

}  // namespace

bool CudaDecoder::add(const spool::CudaStatusRecord& record, RecordBytes rest) {
  if (record.state > State::failed) return false;
  state_ = record.state;
  note_window(record);
  if (record.state == State::recording) {
    trace_->metadata["cupti_library"] = valid_utf8(rest.take_padded(record.path_bytes));
    trace_->metadata["cupti_version"] = std::to_string(record.cupti_version);
  } else if (record.state == State::yielded) {
    end_early("the program started its own profiler", record.time_ns);
  } else if (record.state == State::failed) {
    end_early("CUPTI stopped", std::max(record.time_ns, latest_work_end_ns_));
    trace_->capture.complete = false;
  }
  return true;
}

void CudaDecoder::note_window(const spool::CudaStatusRecord& record) {
  std::optional<DeviceWindow> window = device_window_of(*trace_, process_);
  if (record.state == State::recording) began_ns_ = record.time_ns;
  if (!window && record.state != State::waiting && record.state != State::window_ended) return;
  if (!window) window.emplace();
  window->start_ns = began_ns_;
  if (record.state == State::window_ended) window->end_ns = record.time_ns;
  if (record.state == State::detached) window->detached_ns = record.time_ns;
  store_device_window(*trace_, process_, *window);
}

void CudaDecoder::end_early(std::string_view cause, int64_t time_ns) {
  const Process& process = trace_->processes[process_];
  trace_->capture.warn(fmt::format("{} after {:.1f} s, and GPU work was not recorded from then on",
                                   cause, static_cast<double>(time_ns - process.start_ns) / 1e9));
  trace_->events.push_back(
      {.start_ns = time_ns,
       .label = trace_->label(EventKind::range, Role::profiler, kDeviceRecordingEndsName),
       .track = thread_track_(process.pid)});
}

bool CudaDecoder::add(const spool::CudaClockRecord& record, RecordBytes /*rest*/) {
  if (clock_.add(record)) {
    trace_->capture.warn("the system clock was set, so GPU times near that moment may be wrong");
  }
  settle(record.time_ns - kHoldNs);
  return true;
}

bool CudaDecoder::add(const spool::CudaNameRecord& record, RecordBytes rest) {
  names_[record.id] =
      valid_utf8(demangled(std::string(rest.take_padded(record.name_bytes)).c_str()));
  return true;
}

bool CudaDecoder::add(const spool::CudaDeviceRecord& record, RecordBytes rest) {
  if (record.name != 0) trace_->device_names[record.device] = name(record.name);
  if (const auto properties = rest.take<std::array<int64_t, 4>>()) {
    const auto [multiprocessors, major, minor, memory_bytes] = *properties;
    store_gpu_properties(
        record.device, {multiprocessors, compute_capability(major, minor), memory_bytes}, *trace_);
  }
  return true;
}

bool CudaDecoder::add(const spool::CudaCallRecord& record, RecordBytes /*rest*/) {
  const EventKind kind = record.kind;
  if (kind != EventKind::api && kind != EventKind::compile && kind != EventKind::range)
    return false;
  std::optional<Event> event = timed_event(record.start_cupti_ns, record.end_cupti_ns);
  if (!event) return true;
  LabelId& label = call_labels_[{static_cast<uint32_t>(kind), record.name}];
  if (!is_set(label)) {
    label = kind == EventKind::range
                ? trace_->label(kind, Role::profiler, name(record.name))
                : frameworks::label_in(*trace_, kind, function_as_written(name(record.name)));
  }
  event->label = label;
  event->track = thread_track_(record.tid);
  event->correlation = widen(record.correlation);
  if (kind == EventKind::api && trace_->labels[label].role != Role::none) {
    const std::optional<StackId> site = sites_.of_call(record.correlation);
    if (!site) {
      held_calls_.push_back({*event, clock_.now_ns()});
      return true;
    }
    event->stack = *site;
  }
  trace_->events.push_back(*event);
  return true;
}

bool CudaDecoder::add(const spool::CudaWorkRecord& record, RecordBytes /*rest*/) {
  if (!runs_on_device(record.work.kind)) return false;
  std::optional<Event> event = timed_event(record.start_cupti_ns, record.end_cupti_ns);
  if (!event) return true;
  if (record.work.kind == EventKind::kernel && record.work.name == 0) {
    trace_->capture.warn("CUPTI gave no name for a kernel");
  }
  auto known = descriptions_.find(record.work);
  if (known == descriptions_.end()) {
    known = descriptions_.emplace(record.work, describe(record.work)).first;
  }
  event->label = known->second.label;
  event->detail = known->second.detail;
  event->track = streams_.track_of(record);
  latest_work_end_ns_ = std::max(latest_work_end_ns_, event->end_ns());
  event->correlation = widen(record.correlation);
  trace_->events.push_back(*event);
  return true;
}

bool CudaDecoder::add(const spool::CudaSyncRecord& record, RecordBytes /*rest*/) {
  if (index_of(record.kind) >= kValueCount<SyncKind>) return false;
  streams_.add(record, widen(record.correlation), clock_.now_ns());
  return true;
}

bool CudaDecoder::add(const spool::CudaProblemRecord& record, RecordBytes rest) {
  const auto count = static_cast<int64_t>(std::min<uint64_t>(record.count, UINT32_MAX));
  trace_->capture.warn(valid_utf8(rest.take_padded(record.message_bytes)), count);
  if (record.counts_lost_records != 0) trace_->capture.dropped += count;
  return true;
}

bool CudaDecoder::add(const spool::CudaSiteRecord& record, RecordBytes /*rest*/) {
  sites_.add(record);
  return true;
}

bool CudaDecoder::add(const spool::CudaStackRecord& record, RecordBytes rest) {
  sites_.define(record, rest.take_padded(record.stack_bytes));
  return true;
}

// CUPTI counts in 32 bits; the wide number is the one nearest to the largest so far.
int64_t CudaDecoder::widen(uint32_t correlation) {
  if (correlation == 0) return 0;
  const auto distance =
      static_cast<int32_t>(correlation - static_cast<uint32_t>(latest_correlation_));
  const int64_t wide = latest_correlation_ + distance;
  if (wide <= 0) return latest_correlation_ = correlation;
  latest_correlation_ = std::max(latest_correlation_, wide);
  return wide;
}

std::optional<Event> CudaDecoder::timed_event(uint64_t start_cupti_ns, uint64_t end_cupti_ns) {
  const CudaClock::Span span = clock_.convert(start_cupti_ns, end_cupti_ns);
  if (span.start_ns >= 0) return Event{.start_ns = span.start_ns, .duration_ns = span.duration_ns};
  trace_->capture.warn("CUPTI had no time for an event, as when it is unfinished at exit");
  ++trace_->capture.dropped;
  return {};
}

std::string_view CudaDecoder::name(uint32_t id) const {
  const auto found = names_.find(id);
  return found != names_.end() ? found->second : std::string_view("unnamed");
}

CudaDecoder::Description CudaDecoder::describe(const spool::CudaWork& work) {
  std::string text(work.kind == EventKind::kernel ? name(work.name) : "Memset");
  Detail detail;
  if (work.kind == EventKind::copy) {
    text = fmt::format("Memcpy {} ({} -> {})", spelling(kCopyKinds, work.copy_kind),
                       spelling(kMemoryKinds, work.source_memory),
                       spelling(kMemoryKinds, work.target_memory));
    detail = formats::copy_detail_from_name(text);
  }
  if (work.kind != EventKind::kernel) {
    detail.bytes = formats::TraceBuilder::bytes(static_cast<int64_t>(work.bytes));
  }
  detail.attributes = trace_->strings.intern(attributes_of(work));
  return {frameworks::label_in(*trace_, work.kind, text), trace_->details.intern(detail)};
}

void CudaDecoder::settle(int64_t before_ns) {
  for (; !held_calls_.empty() && held_calls_.front().arrived_ns < before_ns;
       held_calls_.pop_front()) {
    Event& call = trace_->events.emplace_back(held_calls_.front().event);
    call.stack = sites_.of_call(static_cast<uint32_t>(call.correlation)).value_or(StackId{});
  }
  streams_.settle(before_ns);
}

void CudaDecoder::note_library(std::string_view path) {
  has_runtime_ |= contains(path, "/libcudart.so");
}

void CudaDecoder::finish() {
  settle(INT64_MAX);
  if (state_ == State::recording) {
    trace_->capture.warn(
        "the last GPU work is missing: the process ended before CUPTI had delivered it");
  } else if (state_ == State::waiting) {
    trace_->capture.warn(
        "GPU work was not recorded, since the recording ended before the steps were steady; leave "
        "`window` out of GAPSCOPE_CUDA");
  } else if (!state_ && has_runtime_ && !machine_has_gpu()) {
    trace_->capture.warnings["this machine has no NVIDIA GPU, so only the host was recorded"] = 1;
  }
}

}  // namespace gapscope::recorder
