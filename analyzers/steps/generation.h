// Finds the generation of text by the shapes that a model is called with, in whatever library.
//
// A call decodes if it is given one token for each text, as with a cache, or one more than the call
// before it, as without. The call before a run of those is the prefill:
//
//   tokens given   500  1  1  1  530  1  1  1        12  13  14  15  9  10  11
//                  P    d  d  d  P    d  d  d        P   d   d   d   P  d   d
//
// An encoder's call belongs to the prefill that follows it.
#pragma once

#include <optional>
#include <vector>

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// Empty unless most of the calls of the thread's main model decode.
std::vector<Sequence> find_sequences(const Timeline& timeline, TrackId thread);

/// A step for each token but a sequence's first, on the thread that generates most.
std::optional<Steps> token_steps(const Timeline& timeline, ProcessId process);

}  // namespace gapscope::analyzers
