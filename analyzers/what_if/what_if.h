// Predicts what a fix would save.
//
// A fix (fix.h) takes shares off the host's time for some causes and off some device work, or stops
// calls from waiting. Without a device all work is one chain, so the saving is the sum of those
// shares of the ledger's charges: 80% off a line that takes half of the step saves 40%. With a
// device, time that is taken off one side may only make it wait for the other, so the dependency
// graph is replayed (replay.h). The range is then widened for sampling error and for how runs vary.
#pragma once

#include "analyzers/ledger/charges.h"
#include "analyzers/what_if/replay.h"

namespace gapscope::analyzers {

class WhatIf {
 public:
  WhatIf(const Rank& rank, const Charges& charges);

  /// As a share of the time that is left without the profiler.
  [[nodiscard]] Estimate saving(const Fix& fix) const;

  /// The host's time by cause within `range`, on the critical path or not. A cause may recur.
  [[nodiscard]] std::span<const std::pair<HostCause, int64_t>> host_time() const { return host_; }
  /// The part of the steady state that predictions rest on.
  [[nodiscard]] Interval range() const { return range_; }
  /// Without the time in which a service is idle.
  [[nodiscard]] int64_t range_ns() const { return range_ns_; }
  [[nodiscard]] double steps() const { return steps_; }
  /// How long that part takes without the profiler.
  [[nodiscard]] double unfixed_ns() const { return unfixed_ns_; }
  /// Null without a device.
  [[nodiscard]] const Replay* replay() const { return replay_ ? &*replay_ : nullptr; }

 private:
  [[nodiscard]] Estimate with_sampling_error(Estimate saving) const;

  std::optional<Replay> replay_;
  std::vector<std::pair<HostCause, int64_t>> host_;
  Interval range_;
  int64_t range_ns_ = 0;
  double steps_ = 1;
  double unfixed_ns_ = 0;
  int64_t samples_ = 0;
  double sampled_share_ = 0;
};

}  // namespace gapscope::analyzers
