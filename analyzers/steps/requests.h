// Finds the requests of a service, on whichever threads serve them.
//
// Handlers, a pool's jobs and asyncio's tasks are recorded in every program. They are requests only
// if the program's work lies inside them: a training run with a metrics endpoint is no service, and
// nor is a loop with a pool that loads its files. A server that is written by hand has none of
// them. It is known by a thread that calls a model, and in between waits for a connection or a
// queue.
//
//   requests   [ a ]      [ b      ]
//                             [ c      ]     [ d ]
//   steps      [ a ]      [ b      ][ c]     [ d ]       each ends with its request
//   idle            ......              .....
#pragma once

#include <optional>
#include <vector>

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// By start; empty if the process is no service.
std::vector<ServedRequest> find_requests(const Timeline& timeline, ProcessId process);

/// Nothing if the process is no service. Where it marks its steps, those marks decide.
std::optional<Steps> request_steps(const Timeline& timeline, ProcessId process);

}  // namespace gapscope::analyzers
