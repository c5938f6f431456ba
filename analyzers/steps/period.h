// Steps of a program that marks none, from the period of its operator stream.
#pragma once

#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

/// Looks for a call that recurs at even distances over most of `run`, and takes the rarest such
/// call, since the others belong to loops inside the step. Nothing if there is none.
std::optional<Steps> periodic_steps(const Timeline& timeline, TrackId thread, Interval run);

}  // namespace gapscope::analyzers
