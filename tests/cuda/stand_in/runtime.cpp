// A few functions of the CUDA runtime. No kernel runs: a stream is only the time at which it will
// be idle, and each call reports the records that a GPU would have caused.

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "tests/cuda/stand_in/driver.h"
#include "trace/spool/host.h"

namespace stand_in {
namespace {

constexpr uint64_t kShortWorkNs = 5'000;
constexpr uint32_t kContext = 1;

std::mutex mutex;
std::map<uint32_t, uint64_t> idle_at_ns;  // by stream
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
auto& kernel_names = *new std::map<const void*, const char*>;
std::atomic<uint32_t> calls{0};
std::atomic<uint32_t> launches{0};

uint32_t number_of(const void* handle) {
  return 7 + static_cast<uint32_t>(reinterpret_cast<uintptr_t>(handle));
}

/// One call into the runtime, from its callbacks to its record.
class Call {
 public:
  explicit Call(const char* name) : name_(name) {
    initialize();
    if (!has_fault("wrapped-ids")) {
      correlation = ++calls;
    } else {
      while (correlation == 0) correlation = ++calls - 50;
    }
    start_ns_ = now_ns();
    notify(CUPTI_API_ENTER);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    notify(CUPTI_API_EXIT);
    if (is_recorded) record(name_);
  }

  void record(const char* name) const {
    emit(CUpti_ActivityAPI{
        domain_of(name) == CUPTI_CB_DOMAIN_RUNTIME_API ? CUPTI_ACTIVITY_KIND_RUNTIME
                                                       : CUPTI_ACTIVITY_KIND_DRIVER,
        function_id(name), start_ns_ + (name == name_ ? 0 : 1), now_ns(),
        static_cast<uint32_t>(getpid()), static_cast<uint32_t>(gettid()), correlation});
  }

  uint32_t correlation = 0;
  bool is_recorded = true;

 private:
  void notify(CUpti_ApiCallbackSite site) const {
    if (tool() == nullptr) return;
    tool()->on_call(domain_of(name_), function_id(name_),
                    {.callbackSite = site, .functionName = name_, .correlationId = correlation});
  }

  const char* name_;
  uint64_t start_ns_ = 0;
};

template <typename Work>
void submit(Work work, const Call& call, cudaStream_t stream, uint64_t duration_ns) {
  std::unique_lock lock(mutex);
  uint64_t& idle_ns = idle_at_ns[number_of(stream)];
  work.start = std::max(idle_ns, now_ns() + 3'000);
  work.end = idle_ns = work.start + duration_ns;
  lock.unlock();
  int64_t finished_ns = gapscope::spool::now_ns();
  finished_ns += static_cast<int64_t>(work.end - now_ns());
  work.contextId = kContext;
  work.streamId = number_of(stream);
  work.correlationId = call.correlation;
  if (work.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && launches == 5) {
    if (has_fault("zero-times")) work.start = work.end = 0;
    if (has_fault("early-kernels")) work.start -= 50'000'000, work.end -= 50'000'000;
  }
  emit(work, finished_ns);
}

void wait_for(cudaStream_t stream) {
  std::unique_lock lock(mutex);
  const uint64_t idle_ns = idle_at_ns[number_of(stream)];
  lock.unlock();
  if (idle_ns > now_ns() + 1'000'000) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(idle_ns - now_ns() - 500'000));
  }
  while (now_ns() < idle_ns) std::this_thread::yield();
}

void report_sync(const Call& call, CUpti_ActivitySynchronizationType type, uint32_t stream,
                 uint32_t event) {
  emit(CUpti_ActivitySynchronization2{CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, type, now_ns(), now_ns(),
                                      call.correlation, kContext, stream, event});
}

const char* recycled(const char* name) {
  static std::array<char, 256> text;
  wait_for(nullptr);
  if (tool() != nullptr) tool()->wait_until_read();
  std::snprintf(text.data(), text.size(), "%s", name);
  return text.data();
}

void set_clock_once() {
  if (launches != 11 || !(has_fault("clock-forward") || has_fault("clock-back"))) return;
  const std::lock_guard lock(mutex);
  idle_at_ns.clear();
  set_clock_by((has_fault("clock-forward") ? 3600 : -3600) * int64_t{1'000'000'000});
}

/// After ten steps have been delivered, and two more have not.
void fail_once() {
  if (!(has_fault("fatal-error") || has_fault("wordless-fatal-error")) || tool() == nullptr) return;
  if (launches == 21) tool()->wait_until_read();
  if (launches == 25) tool()->fail(has_fault("fatal-error") ? "no room on the device" : nullptr);
}

/// The time is spent here, where no sample can tell it from the launch's own.
void spend_on_launch() {
  constexpr double kPlainNs = 20'000;
  if (!has_fault("costly")) return;
  const double burden = tool() != nullptr ? tool()->burden() : 0;
  const uint64_t end_ns = now_ns() + static_cast<uint64_t>(kPlainNs * (1 + burden / 2));
  while (now_ns() < end_ns) {
  }
}

/// A kernel's name says how long it takes.
uint64_t duration_ns_of(std::string_view name) {
  if (name.find("endless") != std::string_view::npos) return 60'000'000'000;
  if (name.find("slow") != std::string_view::npos) return 4'000'000'000;
  return name.find("spin") != std::string_view::npos ? 2'000'000 : kShortWorkNs;
}

}  // namespace

void register_kernel(const void* function, const char* name) { kernel_names[function] = name; }

}  // namespace stand_in

using namespace stand_in;

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDevice(int* device) {
  const Call call("cudaGetDevice_v3020");
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const Call call("cudaMalloc_v3020");
  *memory = std::calloc(1, bytes);
  emit(CUpti_ActivityOverhead3{
      .kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
      .overheadKind = CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE,
      .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
      .objectId = {.pt = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(gettid())}},
      .start = now_ns(),
      .end = now_ns()});
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const Call call("cudaFree_v3020");
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** /*arguments*/,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  const uint32_t launch = ++launches;
  set_clock_once();
  fail_once();
  // A script passes the name itself.
  const auto registered = kernel_names.find(function);
  const char* name =
      registered != kernel_names.end() ? registered->second : static_cast<const char*>(function);
  const uint64_t duration_ns = duration_ns_of(name);
  if (has_fault("recycled-names")) name = recycled(name);
  Call call("cudaLaunchKernel_v7000");
  spend_on_launch();
  if (has_fault("duplicate-ids")) call.record("cuLaunchKernel");
  call.is_recorded = !(has_fault("orphan-ids") && launch == 5);
  submit(CUpti_ActivityKernel10{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                .gridX = static_cast<int32_t>(grid.x),
                                .gridY = static_cast<int32_t>(grid.y),
                                .gridZ = static_cast<int32_t>(grid.z),
                                .blockX = static_cast<int32_t>(block.x),
                                .blockY = static_cast<int32_t>(block.y),
                                .blockZ = static_cast<int32_t>(block.z),
                                .name = has_fault("null-names") && launch == 5 ? nullptr : name},
         call, stream, duration_ns);
  return cudaSuccess;
}

/// Every graph is three short kernels.
cudaError_t cudaGraphLaunch(cudaGraphExec_t /*graph*/, cudaStream_t stream) {
  const Call call("cudaGraphLaunch_v10000");
  CUpti_ActivityGraphTrace2 whole{.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
                                  .correlationId = call.correlation,
                                  .graphId = 2,
                                  .contextId = kContext,
                                  .streamId = number_of(stream)};
  whole.start = now_ns();
  whole.end = whole.start + 3 * kShortWorkNs;
  emit(whole);
  for (uint64_t node = 1; node <= 3; ++node) {
    submit(CUpti_ActivityKernel10{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                  .name = "graph_node",
                                  .graphNodeId = node,
                                  .graphId = 2},
           call, stream, kShortWorkNs);
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* target, const void* source, size_t bytes, cudaMemcpyKind kind) {
  const Call call("cudaMemcpy_v3020");
  constexpr uint8_t kHost = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  constexpr uint8_t kDevice = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  const bool uploads = kind == cudaMemcpyHostToDevice;
  submit(CUpti_ActivityMemcpy6{CUPTI_ACTIVITY_KIND_MEMCPY,
                               static_cast<uint8_t>(uploads ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                                                            : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH),
                               uploads ? kHost : kDevice, uploads ? kDevice : kHost, 0, bytes},
         call, nullptr, 2'000);
  wait_for(nullptr);
  std::memcpy(target, source, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  const Call call("cudaMemsetAsync_v3020");
  submit(CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes}, call, stream,
         1'000);
  std::memset(memory, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Call call("cudaStreamSynchronize_v3020");
  wait_for(stream);
  report_sync(call, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, number_of(stream),
              UINT32_MAX);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Call call("cudaDeviceSynchronize_v3020");
  wait_for(nullptr);
  report_sync(call, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, UINT32_MAX,
              UINT32_MAX);
  return cudaSuccess;
}

/// Its presence is how a driver shows that it supports CUDA 13.
CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext /*context*/) {
  *device = 0;
  return CUDA_SUCCESS;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "the stand-in has no errors"; }

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
