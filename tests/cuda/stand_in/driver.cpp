#include "tests/cuda/stand_in/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <mutex>

#include "trace/spool/host.h"

namespace stand_in {
namespace {

std::atomic<pid_t> initialized_pid{0};
std::atomic<pid_t> injecting_tid{0};
std::atomic<int64_t> clock_change_ns{0};

std::mutex names_mutex;
// Never freed: the collector asks for names while the process exits.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
auto& function_names = *new std::deque<std::string>{
    "",
    "cudaGetDevice_v3020",
    "cudaMalloc_v3020",
    "cudaFree_v3020",
    "cudaLaunchKernel_v7000",
    "cudaGraphLaunch_v10000",
    "cudaMemcpy_v3020",
    "cudaMemsetAsync_v3020",
    "cudaDeviceSynchronize_v3020",
    "cudaStreamSynchronize_v3020",
    "cuLaunchKernel",
};

void inject() {
  initialized_pid = getpid();
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  void* entry = library != nullptr ? dlsym(library, "InitializeInjection") : nullptr;
  if (entry == nullptr) return;
  injecting_tid = gettid();
  for (int time = 0; time < 2; ++time) {
    require(reinterpret_cast<int (*)()>(entry)() == 1, "InitializeInjection returns 1, also again");
  }
  injecting_tid = 0;
}

}  // namespace

bool has_fault(std::string_view name) {
  static const char* const fault = std::getenv("STAND_IN_FAULT");
  return fault != nullptr && name == fault;
}

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "broken rule: %s\n", rule);
  std::_Exit(97);
}

void initialize() {
  require(injecting_tid != gettid(), "no CUDA call during injection");
  static std::once_flag once;
  std::call_once(once, inject);
}

bool is_initializing() { return injecting_tid == gettid(); }

bool is_initialized_here() { return initialized_pid == getpid(); }

uint64_t now_ns() {
  return static_cast<uint64_t>(gapscope::spool::clock_ns(CLOCK_REALTIME) + clock_change_ns);
}

void set_clock_by(int64_t ns) { clock_change_ns += ns; }

CUpti_CallbackId function_id(std::string_view name) {
  const std::lock_guard lock(names_mutex);
  const auto id = std::ranges::find(function_names, name) - function_names.begin();
  if (id == std::ssize(function_names)) function_names.emplace_back(name);
  return static_cast<CUpti_CallbackId>(id);
}

CUpti_CallbackDomain domain_of(std::string_view name) {
  return name.starts_with("cuda") ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API;
}

const char* function_name(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::lock_guard lock(names_mutex);
  const bool exists = id < function_names.size() && domain_of(function_names[id]) == domain;
  return exists ? function_names[id].c_str() : nullptr;
}

Tool*& tool() {
  static Tool* attached = nullptr;
  return attached;
}

}  // namespace stand_in
