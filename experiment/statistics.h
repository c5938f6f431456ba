// Means and ratios of times, with confidence intervals. The process is the unit of each: the steps
// of one share its memory layout and its moment on the machine, so they are not independent.
//
// Two variants are compared by the ratio within each round, which the machine's speed in that round
// cancels out of. Ratios are averaged as logarithms, so that twice and half weigh alike:
//
//   round        1       2       3
//   base       100     150     120 ms
//   head       110     168     130 ms
//   logarithm  0.095   0.113   0.080     mean 0.096, standard error 0.0096
//
// Student's factor for three values at 95% is 4.30, which gives 0.096 ± 0.041: the head takes 10%
// longer (5.6% to 15%), though each side by itself scatters by 20%.
#pragma once

#include <cstdint>
#include <vector>

#include "base/estimate.h"

namespace gapscope::experiment {

/// Of the mean of the middle 60% (Tukey and McLaughlin), since now and then a run goes wild. Up to
/// five values are all kept. With fewer than two, the interval is endless.
Estimate trimmed_mean(std::vector<double> values, double confidence);

/// The geometric mean of two or more positive values, with its 95% confidence interval.
Estimate geometric_mean(const std::vector<double>& values);

/// How many times faster the head is, over all rounds, at 95%. Both have a time for each round.
Estimate paired_speedup(const std::vector<double>& base, const std::vector<double>& head);

/// 0.15 for a head that takes 15% longer, by the `trimmed_mean` of the rounds that both ran in.
Estimate paired_slowdown(const std::vector<int64_t>& base_ns, const std::vector<int64_t>& head_ns,
                         double confidence);

/// Likewise for runs that were made on two occasions. Those of one occasion share the machine's
/// state, so the interval allows for a drift of half their scatter, which more runs do not shrink.
Estimate unpaired_slowdown(const std::vector<int64_t>& base_ns, const std::vector<int64_t>& head_ns,
                           double confidence);

/// A time for each side.
struct TypicalTimes {
  double base_ns = 0;
  double head_ns = 0;
};

/// 0 for a side without times.
TypicalTimes geometric_means(const std::vector<int64_t>& base_ns,
                             const std::vector<int64_t>& head_ns);

/// Over the rounds that `paired_slowdown` keeps, so that the ratio of the two is its estimate.
TypicalTimes trimmed_geometric_means(const std::vector<int64_t>& base_ns,
                                     const std::vector<int64_t>& head_ns);

}  // namespace gapscope::experiment
