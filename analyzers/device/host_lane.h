#pragma once

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// A stretch of one thread.
struct HostSpan {
  TrackId thread{};
  Interval at;
};

/// Which thread a rank's host is held up by at each moment: the stepping thread, except while that
/// one does nothing and another runs the backward pass or launches kernels for it. In a
/// service it is the thread of the oldest request.
class HostLane {
 public:
  HostLane(const Timeline& timeline, const Steps& steps);

  /// Appends the spans that make up `range`, in order.
  void split(Interval range, std::vector<HostSpan>& spans) const;

  [[nodiscard]] TrackId thread_at(int64_t time_ns) const;

 private:
  void follow_requests(std::span<const ServedRequest> requests);

  TrackId stepping_thread_;
  std::vector<Interval> handovers_;
  std::vector<TrackId> helpers_;  // for each handover
};

}  // namespace gapscope::analyzers
