// Confidence intervals from a few independent runs, of which one now and then goes wild.
#pragma once

#include <cstdint>
#include <vector>

#include "base/estimate.h"

namespace gapscope::analyzers {

/// Of the mean of the middle 60% (Tukey and McLaughlin). With fewer than two values, it is endless.
Estimate trimmed_mean(std::vector<double> values, double confidence);

/// Of the mean of `later` less that of `earlier`, measured on two occasions. Runs of one occasion
/// share the machine's state, so the interval allows for a drift of half their scatter, which more
/// runs do not shrink.
Estimate difference_across_occasions(const std::vector<double>& earlier,
                                     const std::vector<double>& later, double confidence);

/// A time for each side.
struct TypicalTimes {
  double base_ns = 0;
  double head_ns = 0;
};

/// 0 for a side without times.
TypicalTimes geometric_means(const std::vector<int64_t>& base_ns,
                             const std::vector<int64_t>& head_ns);

/// Over the rounds whose ratios `trimmed_mean` keeps, so that the ratio of the two is its estimate.
TypicalTimes trimmed_geometric_means(const std::vector<int64_t>& base_ns,
                                     const std::vector<int64_t>& head_ns);

}  // namespace gapscope::analyzers
