// The fixes that several findings and the whole-step predictions share.
#pragma once

#include "analyzers/findings/context.h"

namespace gapscope::analyzers {

/// Takes `cuts`, one for each operation, off the whole run. The Python between the operations goes
/// as their overhead does, unless there is so much of it that it must do something of its own.
Fix cutting(const FindingContext& context, std::span<const OperationSaving> cuts);

/// Compiles eager operations into `functions` functions a step; with 0, into one that is called
/// anyway.
Fix compiling(const FindingContext& context, const Selection& selection, double functions = 1);

/// Whether it runs backward passes that return their gradients, which compiled code can hold whole.
bool takes_gradients_inside(const FindingContext& context, const Selection& selection);

/// Removes a share of the overhead at lines that run no operator, where guards are checked and
/// results are freed.
Fix cutting_around(const FindingContext& context, Estimate share);

/// Nothing if no eager operator was seen, or in Julia, where all code is compiled.
std::optional<Fix> compiling_everything(const FindingContext& context);

/// Nothing without a device, or if nearly all its work is in graphs already.
std::optional<Fix> capturing_a_graph(const FindingContext& context);

/// Whether calling it may well cost more than its work.
bool is_tiny(const FindingContext& context, const Operation& op);

/// Groups operations whose lines follow each other in a step with nothing but others of `selection`
/// between them, the groups with most overhead first. Lines where the others dominate are left out.
std::vector<Selection> regions_of(const FindingContext& context, const Selection& selection);

/// "They cost 1.2 ms a step in overhead and 80 us in kernels."
std::string overhead_evidence(const FindingContext& context, const Selection& selection);

}  // namespace gapscope::analyzers
