// A framework that computes on other threads while its caller runs on has, in effect, a device.
#pragma once

#include "trace/model/trace.h"

namespace gapscope::inline trace {

/// The device number of such an executor's streams, beyond that of any GPU.
constexpr int64_t kCpuExecutorDevice = 1000;

/// The most that waking the executor, and then the thread that waits for it, is taken to last.
constexpr int64_t kLongestHandoverNs = 300'000;

/// Its streams hold only the work that was seen, so a gap in them is no sign of idleness.
inline bool is_cpu_executor(const Track& track) { return track.device == kCpuExecutorDevice; }

}  // namespace gapscope::inline trace
