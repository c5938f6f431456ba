// Steps that the program or its framework marks with ranges.
#pragma once

#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// Nothing if no thread of the process has enough marks of any kind.
std::optional<Steps> marked_steps(const Timeline& timeline, ProcessId process);

/// In order. A service marks each step on whichever thread serves it.
std::vector<EventIndex> marks_of_all_threads(const Timeline& timeline, ProcessId process);

std::optional<Steps> steps_between_marks(const Timeline& timeline, TrackId thread,
                                         std::span<const EventIndex> marks);

}  // namespace gapscope::analyzers
