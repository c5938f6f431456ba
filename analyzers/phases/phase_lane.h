// Which phase each moment of a run is in.
//
// Evidence is laid down from the outermost to the innermost, and each takes only the time that is
// still free. So an outer phase wins, and the phases cover the run without overlapping:
//
//   1. a service's requests, and the idle time between them
//   2. the user's own ranges, unless one wraps the whole loop
//   3. evaluations, rollouts and checkpoints; prefill and decode
//   4. compiling
//   5. the loader, backward passes, calls of modules, and last the optimizer, which may call them
//   all
//   6. what samples suggest of the time between those
//   7. the rest of a forward pass, as its loss
//
//   events   [load][ model ]  [backward][opt]  [load][ model ] ...
//   phases   data   forward    backward  opt ^ data   forward         ^ other
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analyzers/device/rank.h"
#include "analyzers/ledger/host_charges.h"

namespace gapscope::analyzers {

struct PhaseLane {
  struct Named {
    std::string name;
    int64_t count = 0;
  };

  std::vector<Named> phases;
  /// In order; they cover the run. Each part is a position in `phases`.
  std::vector<PartSpan> spans;
  /// In order, and disjoint; also those that an outer phase has taken.
  std::vector<Interval> backward_passes;

  /// The first or the last for a time outside the run, which is not empty.
  [[nodiscard]] uint32_t phase_at(int64_t time_ns) const;
};

PhaseLane lay_out_phases(const Rank& rank);

}  // namespace gapscope::analyzers
