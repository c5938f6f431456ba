// Copying a stack for every launch would cost far more than the budget, so a call only names its
// stack by a key, and the stack is copied when its key is new.

#include "collector/cupti/call_sites.h"

#include <unordered_set>
#include <utility>

#include "collector/arch/arch.h"
#include "collector/core/per_thread.h"
#include "collector/core/safe_read.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/cupti/stack_keys.h"
#include "collector/python/frames.h"
#include "collector/python/probe.h"
#include "collector/torch/probe.h"
#include "trace/spool/cuda_records.h"
#include "trace/spool/host.h"

namespace gapscope::collector::cupti {
namespace {

/// Has to reach through CUPTI, the driver and the runtime to their caller.
constexpr size_t kStackBytes = size_t{12} << 10U;
constexpr size_t kMostKnownStacks = 65536;
/// What copying and spooling a stack costs, and how many a thread may copy in a burst.
constexpr double kCopyCostNs = 10e3;
constexpr double kLargestCreditNs = 512 * kCopyCostNs;

class CallSites {
 public:
  /// A runtime call and the driver calls inside it share a correlation; the first one tells.
  bool is_new_call(uint32_t correlation) {
    return std::exchange(last_correlation_, correlation) != correlation;
  }

  /// The key of the caller's stack, which is defined in the thread's stream; 0 if it cannot be.
  [[gnu::noinline]] uint64_t native_stack(Thread& thread, uint32_t function) {
    spool::CudaStackRecord record{};
    arch::save_registers(record.registers);
    const uintptr_t top = record.registers[spool::kStackPointer];
    if (top < thread.stack_low || top >= thread.stack_high) return 0;  // on a coroutine's stack
    record.stack_bytes = std::min(kStackBytes, thread.stack_high - top);
    // From above this function's own frame, which holds leftovers of the last call.
    const auto* callers = static_cast<const uintptr_t*>(__builtin_frame_address(0));
    const size_t words = (top + record.stack_bytes - address_of(callers)) / sizeof(uintptr_t);
    record.key = keys_.key_of({callers, words}, function);
    if (record.key == 0 || known_.contains(record.key)) return record.key;
    const auto* stack = static_cast<const char*>(memory_at(top, 0).iov_base);
    if (!can_afford_copy() ||
        !thread.events.append(record, std::string_view(stack, record.stack_bytes))) {
      return 0;
    }
    if (known_.size() == kMostKnownStacks) known_.clear();
    known_.insert(record.key);
    return record.key;
  }

 private:
  bool can_afford_copy() {
    if (settings().full) return true;
    const int64_t now_ns = spool::now_ns();
    const auto elapsed_ns = static_cast<double>(now_ns - std::exchange(credited_at_ns_, now_ns));
    // Half of the budget, since the sampler draws on it too.
    credit_ns_ = std::min(kLargestCreditNs, credit_ns_ + elapsed_ns * settings().budget / 2);
    if (credit_ns_ < kCopyCostNs) return false;
    credit_ns_ -= kCopyCostNs;
    return true;
  }

  uint32_t last_correlation_ = 0;
  StackKeys keys_;
  std::unordered_set<uint64_t> known_;
  double credit_ns_ = kLargestCreditNs;
  int64_t credited_at_ns_ = 0;
};

}  // namespace

void record_call_site(uint32_t function, uint32_t correlation) {
  auto& sites = per_thread<CallSites>();
  Thread* thread = sites.is_new_call(correlation) ? this_thread() : nullptr;
  if (thread == nullptr) return;
  spool::CudaSiteRecord record{.correlation = correlation,
                               .user_position = python::user_position(*thread)};
  if (torch::is_attached()) thread->cost.add_event();  // operators give way to keep the budget
  if (!python::is_present()) record.stack_key = sites.native_stack(*thread, function);
  thread->events.append(record);
}

}  // namespace gapscope::collector::cupti
