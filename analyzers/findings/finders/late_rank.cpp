// A rank that the others wait for. No one rank shows that, so analyzers/job/ finds it.
#include "analyzers/findings/shared/finder.h"

namespace gapscope::analyzers {

template <>
Finder finder<FindingKind::late_rank>() {
  return {.advice =
              "If the late rank has more work, share that evenly or take it out of the step; every "
              "rank must still call the same collectives. Speeding up the ranks that wait gains "
              "nothing."};
}

}  // namespace gapscope::analyzers
