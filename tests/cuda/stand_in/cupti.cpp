// A stand-in for libcupti that holds its client to the protocol, and misbehaves when asked to.

#include <cupti_version.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <set>
#include <utility>

#include "tests/cuda/stand_in/buffers.h"

namespace stand_in {
namespace {

using Function = std::pair<CUpti_CallbackDomain, CUpti_CallbackId>;

uint32_t api_version() {
  if (has_fault("version-12.1")) return 18;
  if (has_fault("version-12.8")) return 26;
  if (has_fault("version-12.9")) return 28;
  return has_fault("version-14") ? 140000 : CUPTI_API_VERSION;
}

thread_local bool is_in_exit_callback = false;

void describe_device() {
  emit(CUpti_ActivityDevice5{.kind = CUPTI_ACTIVITY_KIND_DEVICE, .name = "stand-in, not a GPU"});
}

class Cupti final : public Tool {
 public:
  Cupti() { tool() = this; }

  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
               const CUpti_CallbackData& call) override {
    std::unique_lock lock(mutex);
    const CUpti_CallbackFunc wanted = watched.contains({domain, id}) ? subscriber : nullptr;
    if (!enabled.empty() && std::string_view(function_name(domain, id)).starts_with("cudaGraph"))
      has_timed_graph = true;
    lock.unlock();
    is_in_exit_callback = call.callbackSite == CUPTI_API_EXIT;
    if (wanted != nullptr) wanted(nullptr, domain, id, &call);
    is_in_exit_callback = false;
  }

  void on_record(std::span<const std::byte> record, int64_t finished_ns) override {
    if (!is_wanted(*reinterpret_cast<const CUpti_Activity*>(record.data()))) return;
    const auto kind = reinterpret_cast<const CUpti_Activity*>(record.data())->kind;
    if (kind == CUPTI_ACTIVITY_KIND_MEMSET && has_fault("drops")) {
      ++dropped;
      return;
    }
    if (kind == CUPTI_ACTIVITY_KIND_MEMSET && has_fault("unknown-kinds")) {
      const std::array<uint32_t, 2> unknown = {4242};
      buffers.add(std::as_bytes(std::span(unknown)), 0);
    }
    buffers.add(record, finished_ns);
  }

  void fail(const char* message) override {
    std::unique_lock lock(mutex);
    const bool is_heard = watched.contains({CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR});
    const CUpti_CallbackFunc listener = std::exchange(subscriber, nullptr);
    enabled.clear();
    watched.clear();
    awaits_forced_flush = false;
    has_failed = true;
    lock.unlock();
    CUpti_StateData state{};
    state.notification = {CUPTI_ERROR_OUT_OF_MEMORY, message};
    if (is_heard) listener(nullptr, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
  }

  /// As on an H100, half of it stays when everything is switched off.
  double burden() override {
    const std::lock_guard lock(mutex);
    if (!enabled.empty()) return 1;
    return is_attached ? 0.5 : 0;
  }

  void wait_until_read() override { buffers.wait_until_read(); }

  std::mutex mutex;
  CUpti_CallbackFunc subscriber = nullptr;
  std::set<CUpti_ActivityKind> enabled;
  std::set<Function> watched;
  std::set<Function> filtered;
  bool system_thread_ids = false;
  bool refused = false;
  bool is_attached = false;
  bool has_timed_graph = false;
  std::atomic<bool> was_detached{false};
  std::atomic<int> flushes_under_way{0};
  /// The client is a profiler of the program's own, for which the collector's rules do not hold.
  std::atomic<bool> has_guest{false};
  std::atomic<bool> awaits_forced_flush{false};
  std::atomic<bool> has_failed{false};
  std::atomic<size_t> dropped{0};
  Buffers buffers;

 private:
  bool is_wanted(const CUpti_Activity& record) {
    const std::lock_guard lock(mutex);
    if (record.kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT && api_version() <= 26) {
      return enabled.contains(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
    }
    if (!enabled.contains(record.kind)) return false;
    if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      return reinterpret_cast<const CUpti_ActivityKernel10&>(record).graphId == 0 ||
             !enabled.contains(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    }
    const bool is_runtime = record.kind == CUPTI_ACTIVITY_KIND_RUNTIME;
    return (!is_runtime && record.kind != CUPTI_ACTIVITY_KIND_DRIVER) ||
           !filtered.contains(
               {is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API,
                reinterpret_cast<const CUpti_ActivityAPI&>(record).cbid});
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
Cupti& cupti = *new Cupti();

void check_call() {
  if (cupti.has_guest) return;
  require(is_initialized_here(), "no CUPTI call before injection or after fork");
  require(!cupti.refused, "no CUPTI call after error 39");
  require(!cupti.was_detached, "no CUPTI call after detaching, which would attach it again");
}

std::unique_lock<std::mutex> checked_lock() {
  check_call();
  return std::unique_lock(cupti.mutex);
}

CUptiResult filter(CUpti_CallbackDomain domain, CUpti_CallbackId id, uint8_t enable) {
  const auto lock = checked_lock();
  if (enable == 0) cupti.filtered.emplace(domain, id);
  if (enable != 0) cupti.filtered.erase({domain, id});
  return CUPTI_SUCCESS;
}

[[gnu::destructor]] void check_ending() {
  require(!is_initialized_here() || !cupti.awaits_forced_flush, "a forced flush comes last");
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

/// For the program's own profiler, before its first call.
void stand_in_expect_guest() { cupti.has_guest = true; }

/// Whether the last client left nothing behind that would mislead the next.
bool stand_in_is_pristine() {
  const std::lock_guard lock(cupti.mutex);
  return cupti.enabled.empty() && !cupti.system_thread_ids && !cupti.buffers.promised_zeroed &&
         !cupti.awaits_forced_flush;
}

/// 0 before the first client, 1 while it traces, 2 once it has stopped, and 3 once it has detached.
int stand_in_stage() {
  const std::lock_guard lock(cupti.mutex);
  if (!cupti.is_attached) return cupti.was_detached ? 3 : 0;
  return cupti.awaits_forced_flush || !cupti.enabled.empty() ? 1 : 2;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  cupti.was_detached = false;  // a new recording begins with this, and may attach it again
  check_call();
  *version = api_version();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time_ns) {
  check_call();
  *time_ns = now_ns();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  check_call();
  *name = function_name(domain, id);
  return *name != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* /*user_data*/) {
  const auto lock = checked_lock();
  if (has_fault("error-15")) return CUPTI_ERROR_NOT_INITIALIZED;
  if (has_fault("error-999")) return CUPTI_ERROR_UNKNOWN;
  cupti.refused = has_fault("error-39") || cupti.subscriber != nullptr;
  if (cupti.refused) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  cupti.subscriber = callback;
  cupti.is_attached = true;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&cupti);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* user_data, CUpti_SubscriberParams* /*parameters*/) {
  return cuptiSubscribe(handle, callback, user_data);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  const auto lock = checked_lock();
  require(!cupti.has_failed, "a subscription that CUPTI has ended is not used");
  cupti.subscriber = nullptr;
  cupti.watched.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const auto lock = checked_lock();
  if (domain == CUPTI_CB_DOMAIN_STATE && has_fault("version-12.1")) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  if (enable != 0) cupti.watched.emplace(domain, id);
  if (enable == 0) cupti.watched.erase({domain, id});
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  const auto lock = checked_lock();
  require(cupti.subscriber != nullptr && cupti.enabled.empty(),
          "the kind of thread id is chosen after subscribing, and not while tracing");
  cupti.system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t* bytes,
                                      void* value) {
  const auto lock = checked_lock();
  require(cupti.enabled.empty(), "attributes are not set while tracing");
  if (attribute != CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER || *bytes != 1) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  cupti.buffers.promised_zeroed = *static_cast<uint8_t*>(value) != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const auto lock = checked_lock();
  require(cupti.has_guest || cupti.system_thread_ids, "thread ids are chosen before callbacks");
  cupti.buffers.request = request;
  cupti.buffers.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc /*clock*/) {
  require(cupti.has_guest, "no timestamp callback");
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  const auto lock = checked_lock();
  if (cupti.has_guest) return CUPTI_SUCCESS;
  require(is_in_exit_callback, "CUPTI is detached only as a call returns");
  require(cupti.enabled.empty() && !cupti.awaits_forced_flush, "a forced flush precedes detaching");
  require(cupti.flushes_under_way == 0, "no other thread is inside CUPTI while it is detached");
  require(api_version() >= 24, "releases before 12.6 are not detached");
  require(!cupti.has_timed_graph, "CUPTI is not detached once it has timed a graph");
  cupti.subscriber = nullptr;
  cupti.watched.clear();
  cupti.is_attached = false;
  cupti.was_detached = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  auto lock = checked_lock();
  require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "kernels are not serialised");
  require(cupti.buffers.request != nullptr, "callbacks are registered before a kind is enabled");
  if (kind == CUPTI_ACTIVITY_KIND_MEMSET && has_fault("enable-fails")) {
    return CUPTI_ERROR_NOT_COMPATIBLE;
  }
  // Before 12.9, events come with the synchronizations. In 12.8 and 12.9 the device times them.
  const bool is_coupled = api_version() <= 26;
  if (kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT && is_coupled) return CUPTI_ERROR_NOT_COMPATIBLE;
  if (kind == (is_coupled ? CUPTI_ACTIVITY_KIND_SYNCHRONIZATION : CUPTI_ACTIVITY_KIND_CUDA_EVENT) &&
      (has_fault("version-12.8") || has_fault("version-12.9"))) {
    std::fputs("stand-in: events are timed on the device\n", stderr);
  }
  cupti.enabled.insert(kind);
  if (kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER) {
    cupti.filtered.clear();
    cupti.awaits_forced_flush = !cupti.has_guest;
  }
  lock.unlock();
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE && is_initializing()) describe_device();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  require(!is_initializing(), "nothing is dumped inside cuInit");
  const CUptiResult result = cuptiActivityEnable(kind);
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE) describe_device();
  return result;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const auto lock = checked_lock();
  cupti.enabled.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
  return filter(CUPTI_CB_DOMAIN_RUNTIME_API, id, enable);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
  return filter(CUPTI_CB_DOMAIN_DRIVER_API, id, enable);
}

CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t enable) {
  check_call();
  require(enable == 0, "events are not timed on the device");
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  require(!Buffers::is_inside_callback(), "no flush inside a callback");
  const bool forced = (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0;
  if (const auto lock = checked_lock(); forced && !cupti.has_guest) {
    require(cupti.enabled.empty(), "a flush is forced only after tracing has stopped");
  }
  if (forced || has_fault("hanging-flush")) cupti.awaits_forced_flush = false;
  if (cupti.has_failed) return CUPTI_ERROR_NOT_INITIALIZED;
  while (has_fault("hanging-flush")) pause();
  ++cupti.flushes_under_way;
  cupti.buffers.flush(forced);
  --cupti.flushes_under_way;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes,
                                       CUpti_Activity** record) {
  check_call();
  uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + size_of((*record)->kind);
  if (has_fault("unreadable-buffer") && next > buffer + valid_bytes / 2) {
    return CUPTI_ERROR_INVALID_KIND;
  }
  if (next >= buffer + valid_bytes) {
    cupti.buffers.note_read_to_end();
    return CUPTI_ERROR_MAX_LIMIT_REACHED;
  }
  if (reinterpret_cast<CUpti_Activity*>(next)->kind == CUPTI_ACTIVITY_KIND_INVALID) {
    return CUPTI_ERROR_INVALID_KIND;
  }
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  check_call();
  *dropped = cupti.dropped.exchange(0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
