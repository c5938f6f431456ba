// Builds the call tree of a run, whose own times add up to it exactly.
//
// The host's part of the critical path is divided as the samples in it are, or by the calls that
// another profiler has traced. Work on a device goes to the stack that launched it. Where a thread
// waits for another or for a worker, that one's calls go on beneath the wait:
//
//   main     train > __next__ > _get_data > poll
//   worker                                  _worker_loop > __getitem__ > adjust_hue
#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/device/run_path.h"
#include "analyzers/phases/phase_lane.h"
#include "analyzers/results/call_tree.h"

namespace gapscope::analyzers {

CallTree call_tree_of(const Rank& rank, const RunPath& path, const PhaseLane& phases);

}  // namespace gapscope::analyzers
