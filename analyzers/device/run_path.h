// The critical path of the whole run, by the moment on the host that is to blame for each part.
//
// Phases, functions and modules are stretches of the host's time, but a device does their work
// later. So a stretch costs the part of itself that is on the path, and the work on the path that
// it launched.
#pragma once

#include <span>
#include <vector>

#include "analyzers/device/critical_path.h"
#include "analyzers/device/rank.h"

namespace gapscope::analyzers {

class RunPath {
 public:
  struct Launched {
    int64_t launch_ns = 0;
    PathSegment segment;
    int64_t before_ns = 0;  // the sum of all that was launched earlier
  };

  explicit RunPath(const Rank& rank);

  [[nodiscard]] Interval run() const { return run_; }
  [[nodiscard]] std::span<const Interval> on_host() const { return on_host_; }
  [[nodiscard]] std::span<const Launched> launched_in(Interval range) const;
  /// Those of stretches that cover the run add up to it.
  [[nodiscard]] int64_t cost_ns(Interval range) const;

 private:
  Interval run_;
  std::vector<Interval> on_host_;
  std::vector<int64_t> host_before_ns_;
  std::vector<Launched> launched_;  // by launch
};

}  // namespace gapscope::analyzers
