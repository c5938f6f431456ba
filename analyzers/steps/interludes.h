// Finds what a training loop does now and then between its steps: evaluations, rollouts and
// checkpoints. They are known by what they do, so a loop written by hand is understood as a
// library's.
//
// Backward passes and optimizer steps are training. In a gap between them, calls of a model without
// gradients are an interlude unless every step makes as many, as it does of a teacher. The
// interlude reaches as far to either side as samples find code that runs in interludes, and not in
// training:
//
//   scopes    F B O  F B O        i   i   i   i            F B O
//   samples   t  t   t  t     e  e  e  e  e  e  e  e  s  s  t  t      train(), evaluate(), save()
//                            [ eval                 ][ ckpt ]
//
// Those with small batches that come before each round of training, and not after the last, are
// rollouts.
#pragma once

#include <vector>

#include "analyzers/steps/steps.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// In order, and disjoint.
std::vector<Interlude> find_interludes(const Timeline& timeline, const Steps& steps);

}  // namespace gapscope::analyzers
