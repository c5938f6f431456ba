// Watches PyTorch's allocators: that of the CPU by its two functions, and those of devices by the
// reports that they make for PyTorch's own profiler.
#pragma once

#include <atomic>
#include <cstdint>

#include "trace/spool/format.h"

namespace gapscope::collector::torch {

/// What this thread is doing, which says what its blocks are for. passes.cpp keeps it.
struct AllocationContext {
  enum class Pass : uint8_t { none, training, evaluation, inference };
  const void* module;  // the innermost that is running
  Pass pass;
  bool in_optimizer;
};
[[gnu::tls_model("initial-exec")]] inline thread_local AllocationContext allocation_context{};

/// Beside a GPU, a backward pass runs on threads that have no line of their own.
void note_start_of_backward(spool::CodePosition position);

/// For each recording. `library` is libtorch_cpu.
void watch_allocations(void* library, bool has_just_loaded);
/// Gives the allocators their own functions back.
void stop_watching_allocations();

}  // namespace gapscope::collector::torch
