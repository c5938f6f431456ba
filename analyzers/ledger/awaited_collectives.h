// Without samples, nothing records that a thread waits for a collective on another. A pause that
// ends just after a collective does is taken to have been for it.
#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

class AwaitedCollectives {
 public:
  AwaitedCollectives(const Timeline& timeline, TrackId thread);

  /// The part of `pause` in which the thread waited for one; it may be empty.
  [[nodiscard]] Interval during(Interval pause) const;

 private:
  std::vector<Interval> in_flight_;  // sorted and disjoint
};

}  // namespace gapscope::analyzers
