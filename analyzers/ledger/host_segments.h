// Cuts a thread's time into segments in which its innermost event stays the same, and says what
// the events alone tell about each.
#pragma once

#include <functional>

#include "analyzers/ledger/charges.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

struct HostSegment {
  enum class Basis : uint32_t {
    exact,        // the event says what the thread did
    in_operator,  // in an operator's own time, which is part overhead and part kernel
    between,      // outside any operator
  };

  Interval at;
  Basis basis{};
  /// Unless exact, the activity is a guess for when no sample tells better.
  Cause cause;
  LabelId innermost{};
  /// Time beyond `overhead_ns` is guessed to be `beyond`.
  int64_t overhead_ns = INT64_MAX;
  Activity beyond{};
};

/// Visits segments that cover `range` exactly, in order.
void for_each_host_segment(const Timeline& timeline, TrackId thread, Interval range,
                           const std::function<void(const HostSegment&)>& visit);

}  // namespace gapscope::analyzers
