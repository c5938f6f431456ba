// The fixes that several findings and the whole-step predictions share.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// So many in each step push the rest of it out of the caches.
constexpr double kCacheSweepingBytes = 4 << 20;

/// Takes `savings`, one for each operation, off the whole run. The Python between the operations
/// goes as their overhead does, unless there is so much of it that it must do something of its own.
Fix fix_from_savings(const FindingContext& context, std::span<const OperationSaving> savings);

/// For results of so many bytes in the sample that are no longer made. Memory is freed wherever its
/// last reference dies, so the allocator's time is shared by bytes.
Fix allocating_less(const FindingContext& context, double bytes);

/// Compiles eager operations into `functions` functions a step; with 0, into one that is called
/// anyway.
Fix compiling(const FindingContext& context, const OperationIndices& selected,
              double functions = 1);

/// Whether it runs backward passes that return their gradients, which compiled code can hold whole.
bool takes_gradients_inside(const FindingContext& context, const OperationIndices& selected);

/// Removes a share of the overhead at lines that run no operator, where guards are checked and
/// results are freed.
Fix reducing_overhead_around(const FindingContext& context, Estimate share);

/// Nothing if no eager operator was seen, or where all code is compiled.
std::optional<Fix> compiling_everything(const FindingContext& context);

/// Nothing without a device, or if nearly all its work is in graphs already.
std::optional<Fix> capturing_a_graph(const FindingContext& context);

/// Whether calling it may well cost more than its work.
bool is_tiny(const FindingContext& context, const Operation& op);

/// Groups operations whose lines follow each other in a step with nothing but others of `selected`
/// between them, the groups with most overhead first. Lines where the others dominate are left out.
std::vector<OperationIndices> regions_of(const FindingContext& context,
                                         const OperationIndices& selected);

/// "They cost 1.2 ms a step in overhead and 80 us in kernels."
std::string overhead_evidence(const FindingContext& context, const OperationIndices& selected);

}  // namespace gapscope::analyzers
