#include "collector/torch/allocations.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "collector/core/import_slots.h"
#include "collector/core/safe_read.h"
#include "collector/core/symbols.h"
#include "collector/core/threads.h"
#include "collector/memory/probe.h"

namespace gapscope::collector::torch {
namespace {

using memory::current_tracker;
using memory::threads_memory;
using memory::Tracker;

/// c10::Device.
struct Device {
  int8_t type;
  int8_t index;
};

// Written once, before any hook is in place.
void* (*hosts_allocate)(size_t) = nullptr;
void (*hosts_free)(void*) = nullptr;
void (*hosts_cpu_failure)(void*, size_t) = nullptr;
void (*hosts_report)(void*, int64_t, size_t, size_t, Device) = nullptr;
void (*hosts_failure)(int64_t, size_t, size_t, Device) = nullptr;
bool (*builds_graph)() = nullptr;
int (*running_backward_pass)() = nullptr;  // -1 outside one

std::atomic<bool> has_run_backward{false};
std::atomic<uint64_t> backward_code{0};
std::atomic<int64_t> backward_offset{0};

bool is_in_backward() { return running_backward_pass != nullptr && running_backward_pass() != -1; }

MemoryUse use_of_new_block(bool in_backward) {
  using enum AllocationContext::Pass;
  const bool has_graph = builds_graph != nullptr && builds_graph();
  // With a graph, it is computing a checkpoint again.
  if (in_backward) return has_graph ? MemoryUse::activations : MemoryUse::gradients;
  switch (allocation_context.pass) {
    // Compiled code and custom functions save their tensors with gradients switched off.
    case training: return MemoryUse::activations;
    case evaluation: return has_graph ? MemoryUse::evaluation_activations : MemoryUse::temporaries;
    case inference: return has_graph ? MemoryUse::activations : MemoryUse::temporaries;
    case none: break;
  }
  // With a graph, it is running the program's closure.
  return allocation_context.in_optimizer && !has_graph ? MemoryUse::optimizer_state
                                                       : MemoryUse::other;
}

memory::Origin origin_of_new_block() {
  const bool in_backward = is_in_backward();
  spool::CodePosition position = memory::position_of_this_thread();
  if (position.code_key == 0 && in_backward)
    position = {backward_code.load(), backward_offset.load()};
  return {position, use_of_new_block(in_backward), allocation_context.module,
          has_run_backward.load(std::memory_order_relaxed)};
}

spool::MemoryPoolName pool_of(Device device) {
  constexpr int kCuda = 1;
  constexpr int kHip = 6;
  constexpr int kXpu = 12;
  spool::MemoryPoolName name =
      memory::pool_name("torch", device.type == kCuda || device.type == kHip ? "cuda:"
                                 : device.type == kXpu                       ? "xpu:"
                                                                             : "device:");
  std::to_chars(std::ranges::find(name.device, '\0'), name.device.end(),
                std::max(0, int{device.index}));
  return name;
}

int64_t as_bytes(size_t size) { return static_cast<int64_t>(std::min<size_t>(size, INT64_MAX)); }

/// `weight` is that which this thread's tracker gave, if it has one.
[[gnu::noinline]] void add_slowly(void* block, int64_t size, int64_t weight) {
  Tracker* tracker = current_tracker.load(std::memory_order_acquire);
  if (tracker == nullptr || block == nullptr) return;
  const bool is_weighed = tracker == threads_memory.tracker;
  memory::Unreported& thread = memory::unreported_for(*tracker);
  if (!is_weighed) weight = tracker->weigh(thread, size);
  tracker->add(thread, address_of(block), size, weight,
               weight > 0 ? origin_of_new_block() : memory::Origin{});
}

[[gnu::noinline]] void remove_slowly(void* block) {
  Tracker* tracker = current_tracker.load(std::memory_order_acquire);
  if (tracker != nullptr && block != nullptr)
    tracker->remove(memory::unreported_for(*tracker), address_of(block), is_in_backward());
}

}  // namespace

// As those of passes.cpp, they are exported and hold nothing with a destructor: PyTorch's errors
// pass through them.

extern "C" [[gnu::visibility("default")]] void* gapscope_calling_allocate(size_t bytes) {
  void* block = hosts_allocate(bytes);
  auto& [tracker, thread] = threads_memory;
  const auto size = static_cast<int64_t>(bytes);
  const int64_t weight = tracker != nullptr ? tracker->weigh(thread, size) : 1;
  if (weight != 0 || block == nullptr || !tracker->try_to_add(thread, address_of(block), size))
      [[unlikely]]
    add_slowly(block, size, weight);
  return block;
}

extern "C" [[gnu::visibility("default")]] void gapscope_calling_free(void* block) {
  auto& [tracker, thread] = threads_memory;
  if (tracker == nullptr || !tracker->try_to_remove(thread, address_of(block))) [[unlikely]]
    remove_slowly(block);
  hosts_free(block);
}

namespace {

[[gnu::noinline]] void note_refusal(const spool::MemoryPoolName& pool,
                                    const Tracker::DeviceEvent& event) {
  Tracker* tracker = current_tracker.load();
  if (tracker == nullptr) return;
  const spool::CodePosition position = origin_of_new_block().position;
  tracker->report(memory::unreported_for(*tracker));
  tracker->note_failure(pool, event, position);
}

void on_cpu_failure(void* reporter, size_t size) {
  note_refusal(memory::pool_name("torch", "cpu"), {.size = as_bytes(size)});
  hosts_cpu_failure(reporter, size);
}

// These two are called under the allocator's lock, so they must never wait for the GIL. The CPU's
// allocator calls them too, while PyTorch's profiler is on.

void on_device_report(void* block, int64_t size, size_t allocated, size_t reserved, Device device) {
  Tracker* tracker = device.type != 0 ? current_tracker.load(std::memory_order_acquire) : nullptr;
  if (tracker != nullptr && size != 0) {
    const Tracker::DeviceEvent event{address_of(block), size, as_bytes(allocated),
                                     as_bytes(reserved)};
    memory::Unreported& thread = memory::unreported_for(*tracker);
    if (size < 0) {
      tracker->remove_on_device(pool_of(device), event, is_in_backward());
    } else {
      const int64_t weight = tracker->weigh(thread, size);
      tracker->add_on_device(pool_of(device), event, weight,
                             weight > 0 ? origin_of_new_block() : memory::Origin{});
    }
  }
  hosts_report(block, size, allocated, reserved, device);
}

void on_device_failure(int64_t size, size_t allocated, size_t reserved, Device device) {
  if (device.type != 0)
    note_refusal(pool_of(device), {0, size, as_bytes(allocated), as_bytes(reserved)});
  hosts_failure(size, allocated, reserved, device);
}

template <typename Function>
ImportHook hook_for(void* library, const char* symbol, Function*& hosts, Function* replacement) {
  // A preloaded replacement comes first, as it does for the loader.
  const bool exists =
      find_symbol(RTLD_DEFAULT, symbol, hosts) || find_symbol(library, symbol, hosts);
  return {exists ? symbol : "?", reinterpret_cast<void*>(hosts),
          reinterpret_cast<void*>(replacement)};
}

/// Frees come first, so that no block is seen to come and not to go.
std::vector<ImportSlot> find_allocators(void* library) {
  find_symbol(library, "_ZN3c108GradMode10is_enabledEv", builds_graph);
  find_symbol(library, "_ZN5torch8autograd25get_current_graph_task_idEv", running_backward_pass);
  const std::array hooks = {
      hook_for(library, "_ZN3c108free_cpuEPv", hosts_free, gapscope_calling_free),
      hook_for(library, "_ZN3c109alloc_cpuEm", hosts_allocate, gapscope_calling_allocate),
      hook_for(library, "_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm", hosts_cpu_failure,
               on_cpu_failure),
      hook_for(library, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", hosts_report,
               on_device_report),
      hook_for(library, "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", hosts_failure,
               on_device_failure)};
  // The allocators are all in libc10 and its siblings, such as libc10_cuda.
  return find_import_slots("libc10", hooks);
}

/// Never freed.
const std::vector<ImportSlot>* allocator_slots = nullptr;

/// Whether the CPU's allocator is watched.
bool hook_allocators() {
  bool sees_frees = false;
  bool sees_blocks = false;
  for (const ImportSlot& slot : *allocator_slots) {
    const bool allocates = slot.replacement == reinterpret_cast<void*>(gapscope_calling_allocate);
    if ((allocates && !sees_frees) || !slot.hook()) continue;
    sees_frees = sees_frees || slot.replacement == reinterpret_cast<void*>(gapscope_calling_free);
    sees_blocks = sees_blocks || allocates;
  }
  return sees_blocks;
}

}  // namespace

void note_start_of_backward(spool::CodePosition position) {
  has_run_backward.store(true, std::memory_order_relaxed);
  backward_code.store(position.code_key, std::memory_order_relaxed);
  backward_offset.store(position.bytecode_offset, std::memory_order_relaxed);
}

void watch_allocations(void* library, bool has_just_loaded) {
  if (allocator_slots == nullptr) allocator_slots = new std::vector(find_allocators(library));
  const bool sees_cpu = hook_allocators();
  Tracker* tracker = memory::tracker();
  if (tracker != nullptr && !has_just_loaded) tracker->note_older_blocks();
  if (!sees_cpu) warn("this PyTorch's CPU allocator cannot be watched, so its memory is not known");
}

void stop_watching_allocations() {
  if (allocator_slots == nullptr) return;
  for (const ImportSlot& slot : *allocator_slots) slot.unhook();
}

}  // namespace gapscope::collector::torch
