// Which runtime calls waited for the device. Names do not tell: an "asynchronous" copy or a launch
// may block, and a synchronization may find nothing to wait for. The timestamps do.
#pragma once

#include "analyzers/device/device_graph.h"

namespace gapscope::analyzers {

struct BlockingCall {
  EventIndex call = kNoEvent;
  /// The last piece of work that it waited for.
  WorkIndex released_by = kNoWork;
  /// Its own copy, or that of the copy call which it completes.
  WorkIndex own_copy = kNoWork;
  /// It waited for room in the launch queue, not for a result.
  bool queue_was_full = false;
};

/// Of all the process's threads, by end.
std::vector<BlockingCall> find_blocking_calls(const Timeline& timeline, const DeviceGraph& graph,
                                              ProcessId process);

}  // namespace gapscope::analyzers
