// Steps of a program that marks none, from the period of its operator stream.
//
// The outermost events are read as a sequence of tokens. Any call that recurs at even distances,
// counted in tokens so that a hiccup does not matter, is an anchor. Of the anchors that last for
// most of the run, that with the longest period is taken, as the others belong to inner loops:
//
//   tokens   i i i  a b a b c  a b a b c  a b a b c  a b a b c
//   i        every token, but only in the set-up: too short
//   a, b     2, 3, 2, 3 ... apart: uneven
//   c        always 5 apart: taken
//   steps                    |----------|----------|----------|
//
// A step ends with its anchor, so the first round is left to the start-up.
#pragma once

#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// Looks for a call that recurs at even distances over most of `run`, and takes the rarest such
/// call, since the others belong to loops inside the step. Nothing if there is none.
std::optional<Steps> periodic_steps(const Timeline& timeline, TrackId thread, Interval run);

}  // namespace gapscope::analyzers
