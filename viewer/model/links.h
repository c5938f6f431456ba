// The arrows between host calls and device work.
#pragma once

#include "viewer/model/job.h"

namespace gapscope::viewer {

struct Link {
  enum class Kind { launch, wait };

  Kind kind{};
  analyzers::EventIndex call = analyzers::kNoEvent;
  /// What it launched, or the longest that it waited for.
  analyzers::EventIndex work = analyzers::kNoEvent;
  bool operator==(const Link&) const = default;
};

constexpr size_t kMostLinks = 120;

/// Those of a piece of work, or of the calls within a host event; at most `kMostLinks`.
std::vector<Link> links_of(const Part& part, analyzers::EventIndex event);

/// Of the work and the waits that end in `view`. A kind with too many to read is left out.
std::vector<Link> links_in(const analyzers::Rank& rank, Interval view);

}  // namespace gapscope::viewer
