// Julia's code and runtime keep frame pointers, so a stack of any depth is cheap to read.
#pragma once

#include <span>

#include "collector/core/threads.h"

namespace gapscope::collector::julia {

/// The return addresses above `frame`, innermost first. It trusts no pointer. Async-signal-safe.
size_t read_callers(const Thread& thread, uintptr_t frame, std::span<uint64_t> callers);

/// The same for a sample, in the form of its Python frames.
size_t read_stack(const Thread& thread, const spool::Registers& registers,
                  std::span<spool::CodePosition> positions);

}  // namespace gapscope::collector::julia
