// What the findings on copies between host and device share.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// The copies of one direction that one line makes within the replayed steps.
struct Copies {
  LineKey line_key;
  CopyDirection direction{};
  std::set<WorkIndex> work;
  int64_t bytes = 0;
  int64_t device_ns = 0;
  /// In the calls that make them and wait for them.
  int64_t host_ns = 0;
  std::set<EventIndex> calls;
};

/// Groups the unexplained copies to or from the host that `wanted` accepts, if they could matter.
std::vector<Copies> copies_by_line(const FindingContext& context,
                                   const std::function<bool(const Detail&)>& wanted);

/// Takes `on_device` off the copies and `on_host` off the host's part in them, and no call waits
/// for them any more.
Fix reducing_copies(const FindingContext& context, const Copies& copies, Estimate on_device,
                    Estimate on_host);

/// Proposes the candidate, and marks the copies as explained if it is taken.
void propose_on(FindingContext& context, const Copies& copies, Candidate candidate);

}  // namespace gapscope::analyzers
