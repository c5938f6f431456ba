// Julia's code and runtime keep frame pointers, so a stack of any depth is cheap to read.
#pragma once

#include <span>

#include "collector/core/language.h"
#include "collector/core/threads.h"

namespace gapscope::collector::julia {

/// The return addresses above `frame`, innermost first. It trusts no pointer. Async-signal-safe.
size_t read_callers(const Thread& thread, uintptr_t frame, std::span<uint64_t> callers);

/// Finds where the runtime keeps the file and line of the top-level statement that it is running.
void find_top_level(void* runtime);

/// The return addresses of a sample, as `Language::read_stack`. Top-level statements are
/// interpreted and have no return address, so the running one follows as code that is defined in
/// `stream`.
size_t read_stack(const Thread& thread, Stream& stream, const spool::Registers& registers,
                  Frames positions);

}  // namespace gapscope::collector::julia
