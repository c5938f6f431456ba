#include "collector/cupti/activity_decoder.h"

#include <utility>

#include "collector/core/own_tid.h"
#include "collector/core/safe_read.h"
#include "collector/cupti/call_names.h"

namespace gapscope::collector::cupti {
namespace {

/// Template kernels have very long names, but a record must fit into a chunk.
constexpr size_t kMaxKernelNameBytes = size_t{16} << 10U;

// The oldest layouts that we support. Later ones only add fields behind those that we read.
using Kernel = CUpti_ActivityKernel9;
using Copy = CUpti_ActivityMemcpy5;
using PeerCopy = CUpti_ActivityMemcpyPtoP4;
using Memset = CUpti_ActivityMemset4;
using Device = CUpti_ActivityDevice4;
static_assert(offsetof(Kernel, name) == offsetof(CUpti_ActivityKernel10, name));
static_assert(offsetof(Kernel, graphId) == offsetof(CUpti_ActivityKernel10, graphId));
static_assert(offsetof(Copy, graphId) == offsetof(CUpti_ActivityMemcpy6, graphId));
static_assert(offsetof(Device, name) == offsetof(CUpti_ActivityDevice5, name));
#if CUPTI_API_VERSION >= 130200
static_assert(offsetof(Kernel, name) == offsetof(CUpti_ActivityKernel11, name));
static_assert(offsetof(Kernel, graphId) == offsetof(CUpti_ActivityKernel11, graphId));
static_assert(offsetof(Device, name) == offsetof(CUpti_ActivityDevice6, name));
#endif

template <typename Activity>
const Activity& as(const CUpti_Activity& record) {
  return reinterpret_cast<const Activity&>(record);
}

/// A full launch queue is the program's own wait, which the long launch call shows already.
std::pair<EventKind, const char*> describe_overhead(CUpti_ActivityOverheadKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL: return {EventKind::range, nullptr};
    case CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER: return {EventKind::compile, "CUDA compiler"};
    case CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING:
    case CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING: return {EventKind::compile, "CUDA loading"};
    default: return {EventKind::range, "CUPTI overhead"};
  }
}

}  // namespace

void ActivityDecoder::decode(std::span<uint8_t> buffer, const std::set<size_t>& skipped_offsets) {
  CUpti_Activity* record = nullptr;
  CUptiResult result = buffer.empty() ? CUPTI_ERROR_MAX_LIMIT_REACHED : CUPTI_SUCCESS;
  while (result == CUPTI_SUCCESS) {
    result = library_->get_next_record(buffer.data(), buffer.size(), &record);
    if (result != CUPTI_SUCCESS) break;
    const auto offset = static_cast<size_t>(reinterpret_cast<uint8_t*>(record) - buffer.data());
    if (!skipped_offsets.contains(offset)) decode_record(*record);
  }
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) {
    report_loss("a CUPTI buffer could not be read to its end", 1);
  }
  report("CUPTI records of an unknown kind were skipped", std::exchange(unknown_records_, 0));
}

std::optional<std::pair<uint64_t, uint64_t>> ActivityDecoder::times_of(
    const CUpti_Activity& record) {
  const auto times = [](const auto& timed) {
    return std::pair(uint64_t{timed.start}, uint64_t{timed.end});
  };
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: return times(as<CUpti_ActivityAPI>(record));
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return times(as<Kernel>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY: return times(as<Copy>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return times(as<PeerCopy>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET: return times(as<Memset>(record));
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE: return times(as<CUpti_ActivityGraphTrace>(record));
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return times(as<CUpti_ActivitySynchronization>(record));
    case CUPTI_ACTIVITY_KIND_OVERHEAD: return times(as<CUpti_ActivityOverhead>(record));
    default: return {};
  }
}

void ActivityDecoder::decode_record(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: return add_call(as<CUpti_ActivityAPI>(record));
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = as<Kernel>(record);
      return add_work(kernel, {.graph_node = kernel.graphNodeId,
                               .name = name_at(kernel.name),
                               .kind = EventKind::kernel,
                               .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
                               .block = {kernel.blockX, kernel.blockY, kernel.blockZ}});
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: return add_copy(as<Copy>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return add_copy(as<PeerCopy>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = as<Memset>(record);
      return add_work(
          fill, {.bytes = fill.bytes, .graph_node = fill.graphNodeId, .kind = EventKind::memset});
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return add_work(as<CUpti_ActivityGraphTrace>(record),
                      {.name = name_at("CUDA graph"), .kind = EventKind::kernel});
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: return add_sync(record);
    case CUPTI_ACTIVITY_KIND_OVERHEAD: return add_overhead(record);
    case CUPTI_ACTIVITY_KIND_DEVICE: return add_device(record);
    default: ++unknown_records_;
  }
}

void ActivityDecoder::add_device(const CUpti_Activity& record) {
  const auto& device = as<Device>(record);
  const std::array<uint64_t, 4> properties = {
      device.numMultiprocessors, device.computeCapabilityMajor, device.computeCapabilityMinor,
      device.globalMemorySize};
  stream_->append(spool::CudaDeviceRecord{.device = device.id, .name = name_at(device.name)},
                  std::string_view(reinterpret_cast<const char*>(&properties), sizeof(properties)));
}

void ActivityDecoder::add_call(const CUpti_ActivityAPI& call) {
  const Function function = function_of(call);
  if (function.is_skipped) return;
  stream_->append(spool::CudaCallRecord{.start_cupti_ns = call.start,
                                        .end_cupti_ns = call.end,
                                        .kind = EventKind::api,
                                        .name = function.name,
                                        .tid = call.threadId,
                                        .correlation = call.correlationId});
}

void ActivityDecoder::add_overhead(const CUpti_Activity& record) {
  const auto& overhead = as<CUpti_ActivityOverhead>(record);
  const auto [kind, name] = describe_overhead(overhead.overheadKind);
  if (name == nullptr || overhead.objectKind != CUPTI_ACTIVITY_OBJECT_THREAD ||
      std::cmp_equal(overhead.objectId.pt.threadId + 0, own_tid())) {
    return;
  }
  stream_->append(spool::CudaCallRecord{.start_cupti_ns = overhead.start,
                                        .end_cupti_ns = overhead.end,
                                        .kind = kind,
                                        .name = name_at(name),
                                        .tid = overhead.objectId.pt.threadId});
}

void ActivityDecoder::add_sync(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT) {
    const auto& event = as<CUpti_ActivityCudaEvent>(record);
    stream_->append(spool::CudaSyncRecord{.records_event = 1,
                                          .correlation = event.correlationId,
                                          .context = event.contextId,
                                          .stream = event.streamId,
                                          .event = event.eventId});
    return;
  }
  const auto& sync = as<CUpti_ActivitySynchronization>(record);
  SyncKind kind{};
  switch (sync.type) {
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE: kind = SyncKind::event; break;
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT: kind = SyncKind::stream_wait; break;
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE: kind = SyncKind::stream; break;
    case CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE: kind = SyncKind::device; break;
    default: return;
  }
  stream_->append(spool::CudaSyncRecord{.kind = kind,
                                        .correlation = sync.correlationId,
                                        .context = sync.contextId,
                                        .stream = sync.streamId,
                                        .event = sync.cudaEventId});
}

template <typename Activity>
void ActivityDecoder::add_work(const Activity& activity, spool::CudaWork work) {
  work.graph = activity.graphId;
  load.add(activity.start, activity.end);
  if (!first_device_) first_device_ = activity.deviceId;
  has_met_peers = has_met_peers || activity.deviceId != *first_device_;
  stream_->append(spool::CudaWorkRecord{.start_cupti_ns = activity.start,
                                        .end_cupti_ns = activity.end,
                                        .device = activity.deviceId,
                                        .context = activity.contextId,
                                        .stream = activity.streamId,
                                        .correlation = activity.correlationId,
                                        .work = work});
}

template <typename AnyCopy>
void ActivityDecoder::add_copy(const AnyCopy& copy) {
  add_work(copy, {.bytes = copy.bytes,
                  .graph_node = copy.graphNodeId,
                  .kind = EventKind::copy,
                  .copy_kind = copy.copyKind,
                  .source_memory = copy.srcKind,
                  .target_memory = copy.dstKind});
}

ActivityDecoder::Name ActivityDecoder::intern(std::string_view text) {
  auto known = ids_.find(text);
  if (known == ids_.end()) {
    const spool::CudaNameRecord record{.id = static_cast<uint32_t>(ids_.size() + 1),
                                       .name_bytes = static_cast<uint32_t>(text.size())};
    if (!stream_->append(record, text)) return {};
    known = ids_.emplace(text, record.id).first;
    has_met_peers = has_met_peers || contains(text, "nccl");
  }
  return {known->first.c_str(), known->second};
}

// CUPTI may reuse an address for another name, so the address only says what to compare with.
uint32_t ActivityDecoder::name_at(const char* address) {
  if (address == nullptr) return 0;
  Name& name = by_address_[address];
  if (name.text == nullptr && library_->version >= kVersion13_3 &&
      !safe_read<char>(address_of(address))) {
    return 0;  // the field has moved
  }
  if (name.text == nullptr || std::strncmp(name.text, address, kMaxKernelNameBytes) != 0) {
    name = intern({address, strnlen(address, kMaxKernelNameBytes)});
  }
  return name.id;
}

ActivityDecoder::Function ActivityDecoder::function_of(const CUpti_ActivityAPI& call) {
  const CUpti_CallbackDomain domain = call.kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                          ? CUPTI_CB_DOMAIN_RUNTIME_API
                                          : CUPTI_CB_DOMAIN_DRIVER_API;
  Function& function = functions_[uint64_t{call.cbid} << 8U | domain];
  if (function.name == 0) {
    const char* name = nullptr;
    if (library_->get_callback_name(domain, call.cbid, &name) != CUPTI_SUCCESS || name == nullptr) {
      name = "unknown CUDA function";
    }
    function = {intern(name).id, !keeps_noise_ && is_noise(name)};  // for CUPTI without filters
  }
  return function;
}

void ActivityDecoder::report(std::string_view message, uint64_t count) {
  if (count == 0) return;
  stream_->append(spool::CudaProblemRecord{{}, count, 0, static_cast<uint32_t>(message.size())},
                  message);
}

void ActivityDecoder::report_loss(std::string_view message, uint64_t count) {
  if (count == 0) return;
  stream_->append(spool::CudaProblemRecord{{}, count, 1, static_cast<uint32_t>(message.size())},
                  message);
}

}  // namespace gapscope::collector::cupti
