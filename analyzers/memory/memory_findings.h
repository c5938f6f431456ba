// What could be freed, and how.
#pragma once

#include "analyzers/memory/owners.h"

namespace gapscope::analyzers {

struct TensorEvidence {
  const MemoryLog& log;
  /// The moment that is judged: the peak, or where memory ran out, the end.
  OwnedBytes bytes;
  int64_t total_bytes;
  std::span<const MemoryGrowth> growth;
  /// The program did not run out of memory, and never ran a backward pass.
  bool never_ran_backward;
};

/// Largest first.
std::vector<MemoryFinding> findings_on_tensors(const TensorEvidence& evidence);

/// `tensors` are those in RAM, or null. `kept_graph` is the line of a backward pass whose graph
/// outlived many later ones, if one did.
std::vector<MemoryFinding> findings_on_process(const MemoryLog& log, const ProcessMemory& process,
                                               std::string_view framework,
                                               const DeviceMemory* tensors,
                                               const std::optional<SourceLocation>& kept_graph);

}  // namespace gapscope::analyzers
