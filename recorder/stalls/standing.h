// What a thread's last sample says of why it stands still.
#pragma once

#include "analyzers/results/stall.h"

namespace gapscope::recorder {

analyzers::StalledThread standing_of(const Trace& trace, const Sample& sample);

/// It is at a line of the user's; or it waits for a Python lock, and ran too briefly to show its
/// frames.
bool may_be_users(const Trace& trace, const Sample& sample);

bool awaits_children(const Trace& trace, const Sample& sample);

/// It waits for requests, for the user, or for a child that may be at work unrecorded.
bool is_meant_to_wait(const Trace& trace, const Sample& sample);
bool is_serving(const Trace& trace, const Sample& sample);

}  // namespace gapscope::recorder
