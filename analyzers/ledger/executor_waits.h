// A thread that waits for an executor on the CPU also waits for two threads to wake up, which
// outlasts a short program's kernels. Samples cannot tell the two apart, and the windows can.
#pragma once

#include <map>

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

class ExecutorWaits {
 public:
  ExecutorWaits(const Timeline& timeline, TrackId thread);

  /// Of the sampled waiting at that line, the share that is handing over and not kernels.
  [[nodiscard]] double handover_share(FrameId site, bool in_window) const;

 private:
  /// Of the waits in windows.
  struct Parts {
    int64_t work_ns = 0;
    int64_t handover_ns = 0;
    /// Too long for handing over, so it is work that was not recorded.
    int64_t unseen_ns = 0;
  };
  using Line = std::pair<StringId, int32_t>;

  [[nodiscard]] Line line_of(FrameId site) const;

  const Trace* trace_;
  std::map<Line, Parts> lines_;
  /// No thread computes what is waited for, and the GPU's work has been taken out of the waits.
  bool awaits_only_gpu_ = false;
};

}  // namespace gapscope::analyzers
