// A rank's steps in so few groups that a strip of any run is drawn in constant time.
#pragma once

#include "viewer/overview/overview.h"

namespace gapscope::viewer {

struct StepBin {
  size_t first = 0;
  size_t count = 0;
  analyzers::Ledger sum;
  size_t slowest = 0;
  int64_t slowest_ns = 0;
  bool any_detailed = false;
  /// The sum of the steps' own times, which is not that of their ledgers if they overlap.
  int64_t own_ns = 0;

  [[nodiscard]] int64_t mean_ns() const { return own_ns / static_cast<int64_t>(count); }
  StepBin& operator+=(const StepBin& later);
};

class StepBins {
 public:
  StepBins() = default;
  explicit StepBins(std::span<const StepSummary> steps);

  /// At most `most` of them, which cover every step once, in order.
  [[nodiscard]] std::vector<StepBin> grouped(size_t most) const;

  /// The top of the strip: the slowest step, unless that would flatten the usual ones.
  [[nodiscard]] int64_t ceiling_ns() const { return ceiling_ns_; }

 private:
  std::vector<StepBin> bins_;
  int64_t ceiling_ns_ = 1;
};

/// The last step that starts no later than `time_ns`, or the first. `steps` is not empty.
size_t step_at(std::span<const StepSummary> steps, int64_t time_ns);

}  // namespace gapscope::viewer
