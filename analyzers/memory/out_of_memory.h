// Why a process ran out of memory.
#pragma once

#include "analyzers/results/memory.h"

namespace gapscope::analyzers {

/// A log with what has been made of it.
struct JudgedTensors {
  const MemoryLog* log;
  DeviceMemory result;
};

/// One process's logs. `whole` is null if it has none of the whole process.
struct JudgedProcess {
  const Process* process;
  const MemoryLog* whole;
  ProcessMemory result;
  std::vector<JudgedTensors> tensors;
  /// They share the RAM.
  int64_t ranks_at_once = 1;
};

/// The kernel killed it, or it was killed at its limit, or Python was refused.
bool ran_out_of_ram(const Process& process, const MemoryLog* whole);

std::optional<OutOfMemory> out_of_memory_in(const JudgedProcess& judged);

}  // namespace gapscope::analyzers
