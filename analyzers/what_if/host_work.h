// What the host does between its calls into a device's runtime, stretch by stretch.
#pragma once

#include "analyzers/what_if/fix.h"

namespace gapscope::analyzers {

/// The host's way from one call to the next; either may be missing.
struct BetweenCalls {
  Interval at;
  EventIndex from = kNoEvent;
  EventIndex to = kNoEvent;
};

/// Events divide a stretch where they tell what ran. The rest is divided as the samples are in all
/// stretches between the same two lines.
class HostWork {
 public:
  HostWork() = default;
  /// `stretches` are sorted and disjoint.
  HostWork(const Rank& rank, std::span<const BetweenCalls> stretches);

  /// Over all stretches.
  [[nodiscard]] std::vector<std::pair<HostCause, int64_t>> totals() const;

  /// Takes that share of the framework's overhead for the profiler's.
  [[nodiscard]] HostWork with_hidden_cost(double share) const;

  /// For each stretch, the time that is taken off it. The profiler's own always is, if asked.
  [[nodiscard]] std::vector<Estimate> saved_ns(const Fix& fix, bool without_profiler) const;

 private:
  class Builder;

  /// Causes with weights that add up to 1.
  using Blend = std::vector<std::pair<HostCause, double>>;
  struct Piece {
    uint32_t stretch;
    uint32_t blend;
    int64_t ns;
  };

  std::vector<Blend> blends_;
  std::vector<Piece> pieces_;
  size_t stretch_count_ = 0;
};

}  // namespace gapscope::analyzers
