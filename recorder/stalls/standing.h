// What a thread's last sample says of why it stands still.
#pragma once

#include "analyzers/results/stall.h"

namespace gapscope::recorder {

analyzers::StalledThread standing_of(const Trace& trace, const Sample& sample);

/// It waits for requests, for the user, or for a child that may be at work unrecorded.
bool is_meant_to_wait(const Trace& trace, const Sample& sample);

}  // namespace gapscope::recorder
