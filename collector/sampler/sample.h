#pragma once

#include "collector/core/threads.h"

namespace gapscope::collector::sampler {

/// Reserves a sample in `stream` and copies the frames of the language and the top of the native
/// stack behind it; unwinding is the recorder's job. Returns the end for `commit`, or null.
/// Async-signal-safe, and safe on a thread that is not the caller's.
std::byte* copy_stacks(const Thread& thread, Stream& stream, spool::SampleRecord& sample);

}  // namespace gapscope::collector::sampler
