// Whether a loader works on whole images and then crops them, as its operators' sizes show.
#pragma once

#include <optional>
#include <set>

#include "analyzers/device/rank.h"

namespace gapscope::analyzers {

struct LateCrop {
  /// The share of an image that it keeps.
  double kept = 1;
  /// The share of the loading operators' time that goes into results as large as the whole image.
  double time_ahead = 0;
};

/// Nothing unless the crop keeps half at most, and much of the work is ahead of it.
std::optional<LateCrop> late_crop_in(const Rank& rank, const std::set<TrackId>& threads);

}  // namespace gapscope::analyzers
