// Carries a verdict on the sampled operations over to the whole run. If fusing takes 60% off the
// kernels that one line ran in the sample, it takes 60% off all kernel time at that line.
#pragma once

#include "analyzers/operations/chains.h"

namespace gapscope {

/// What a fix takes off one operation.
struct OperationCut {
  Estimate overhead;  // as a share
  Estimate kernel_ns;
  /// The share of its kernels that would no longer be launched on their own.
  Estimate launches;
};

/// What a fix takes off a piece of device work, as shares of its duration and of the gap before it.
struct WorkCut {
  Estimate duration;
  Estimate gap;
};

class Cuts {
 public:
  /// `cuts` has an entry for each operation.
  Cuts(const Rank& rank, const Operations& operations, std::span<const OperationCut> cuts);

  [[nodiscard]] Estimate of_overhead(const Cause& cause) const;
  [[nodiscard]] Estimate of_host_kernels(const Cause& cause) const;
  [[nodiscard]] WorkCut of_work(WorkIndex work) const;

 private:
  struct Key {
    Spot spot;
    LabelId part{};  // an outermost operator or a kernel; none for all at the spot
    bool operator==(const Key&) const = default;
  };
  struct Sum {
    Estimate cut;
    double whole = 0;
    void add(const Estimate& share, double weight) {
      cut += share * weight;
      whole += weight;
    }
  };
  using Sums = FlatMap<Key, Sum>;

  [[nodiscard]] Key key_of(WorkIndex work) const;
  static Estimate share_at(const Sums& sums, const Key& key);
  /// That of its operator at its spot, if there is one, and else that of the spot.
  [[nodiscard]] Estimate share_for(const Sums& sums, const Cause& cause) const;

  const Rank* rank_;
  Sums overhead_;
  Sums kernels_;
  Sums launches_;
};

/// Adds what fusing the chain takes off its members' kernels.
void cut_chain(const Chain& chain, std::span<OperationCut> cuts);

/// What fusing every chain takes off the kernels.
Cuts fusion_gaps(const Rank& rank, const Operations& operations, std::span<const Chain> chains);

}  // namespace gapscope
