// The chain of work that decided how long a stretch of time took.
//
// Host and device run side by side, so their times do not add up, and speeding up the one that is
// not waited for gains nothing. device_graph.h says what each piece of device work depends on, and
// blocking.h which calls waited for it; rank.h holds both. The path is found backwards: from the
// host to the work that last released it, and from each piece of work to whichever of its
// dependencies was met last.
//
//   host     [ load ][launch A][launch B][ log ][ synchronize ....][ print ]
//   device                     [ A              ][ B              ]
//   path     [ load ][launch A][ A              ][ B              ][ print ]
//
// B waited for A and not for its launch, so that launch and the logging are hidden. See
// exposed_work.h for near ties.
#pragma once

#include <functional>

#include "analyzers/device/rank.h"

namespace gapscope::analyzers {

/// A stretch of the path. With no `work` it is the host's. Otherwise it is that work itself, or the
/// gap before it: `launch` or `kernel_gap` up to the usual latency, and `device_gap` beyond.
struct PathSegment {
  Interval at;
  WorkIndex work = kNoWork;
  Activity activity = Activity::unknown;
};

using PathVisitor = std::function<void(const PathSegment&)>;

/// Visits segments that cover `range` exactly, the last first, in time linear in their number. The
/// path ends on `last`, or with kNoWork on the host.
void walk_critical_path(const Rank& rank, Interval range, WorkIndex last, const PathVisitor& visit);

/// The path of the rank's steady state.
void walk_steady_path(const Rank& rank, const PathVisitor& visit);

/// What it is for the device to run this work.
Activity activity_of_work(const Label& label);

}  // namespace gapscope::analyzers
