// Carries a verdict on the sampled operations over to the whole run. If fusing takes 60% off the
// kernels that one line ran in the sample, it takes 60% off all kernel time at that line.
#pragma once

#include "analyzers/operations/chains.h"

namespace gapscope::analyzers {

/// What a fix takes off one operation.
struct OperationSaving {
  Estimate overhead;  // as a share
  Estimate kernel_ns;
  /// The share of its kernels that would no longer be launched on their own.
  Estimate launches;
};

/// What a fix takes off a piece of device work, as shares of its duration and of the gap before it.
struct WorkSaving {
  Estimate duration;
  Estimate gap;
};

class OperationSavings {
 public:
  /// `savings` has an entry for each operation.
  OperationSavings(const Rank& rank, const Operations& operations,
                   std::span<const OperationSaving> savings);

  [[nodiscard]] Estimate of_overhead(const Cause& cause) const;
  [[nodiscard]] Estimate of_host_kernels(const Cause& cause) const;
  [[nodiscard]] Estimate of_duration(WorkIndex work) const;
  [[nodiscard]] WorkSaving of_work(WorkIndex work) const;

 private:
  struct Key {
    LineKey line_key;
    LabelId part{};  // an outermost operator or a kernel; none for all at the line
    bool operator==(const Key&) const = default;
  };
  struct Sum {
    Estimate saved;
    double whole = 0;
    void add(const Estimate& share, double weight) {
      saved += share * weight;
      whole += weight;
    }
  };
  using Sums = FlatMap<Key, Sum>;

  [[nodiscard]] Key key_of(WorkIndex work) const;
  static Estimate share_at(const Sums& sums, const Key& key);
  /// That of its operator at its line, if there is one, and else that of the line.
  [[nodiscard]] Estimate share_for(const Sums& sums, const Cause& cause) const;

  const Rank* rank_;
  Sums overhead_;
  Sums kernels_;
  Sums launches_;
};

/// Adds what fusing the chain takes off its members' kernels.
void add_fusion_saving(const Chain& chain, std::span<OperationSaving> savings);

/// What fusing every chain takes off the kernels.
OperationSavings fusion_gaps(const Rank& rank, const Operations& operations,
                             std::span<const Chain> chains);

}  // namespace gapscope::analyzers
