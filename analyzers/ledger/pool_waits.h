#pragma once

#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// Whether the thread has handed a graph to the framework's own threads.
inline bool awaits_pool(const Sample& sample) {
  return sample.blocked && sample.activity == Activity::framework_unsplit;
}

/// Those samples of `thread`, in order, each with the activity and stack of what held its graph up.
std::vector<Sample> explained_pool_waits(const Timeline& timeline, TrackId thread);

}  // namespace gapscope::analyzers
