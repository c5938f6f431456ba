// When the host is the last to be ready, device work beside it is hidden and costs nothing. A near
// tie is the exception. After 10 ms of kernels and 10 us of starving, a faster host would gain
// 10 us, so to call those 10 ms overhead would send the user the wrong way. Of such a run of work,
// only as much as the idle gap after it counts as hidden.
#pragma once

#include "analyzers/device/device_graph.h"

namespace gapscope::analyzers {

/// Where the part of a run that is not hidden ends.
struct Exposure {
  int64_t until_ns = 0;
  WorkIndex work = kNoWork;
};

/// In order, for the stream that computes the most. The gap after the last run ends at `end_ns`.
std::vector<Exposure> exposed_work(const Timeline& timeline, const DeviceGraph& graph,
                                   int64_t end_ns);

}  // namespace gapscope::analyzers
