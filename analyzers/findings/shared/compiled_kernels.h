// What compiling does to a CPU's kernels, apart from fusing them.
#pragma once

#include "analyzers/findings/shared/context.h"

namespace gapscope::analyzers {

/// Whether they, as one executable, would find their memory mapped from the call before.
bool reuses_pages_when_compiled(const FindingContext& context, const OperationIndices& selected);

/// The part of a dispatch's kernel that such a program is spared. Each dispatch allocates its
/// result anew, and meets the page faults of a large one unless the allocator has kept the pages.
Estimate page_faults_ns(const FindingContext& context, const Operation& op);

/// Where the backward pass needs only the signs of a ReLU's result, as before a frozen layer,
/// a compiler may store them as booleans, and that store is far slower than the ReLU. Of one step.
Estimate storing_masks_ns(const FindingContext& context, const OperationIndices& selected);

/// `saved_ns` of the whole run, with its low end lowered for what no eager run foretells, such as
/// copies into the layout that the compiler prefers.
Estimate less_unforeseen_kernels(const FindingContext& context, Estimate saved_ns);

}  // namespace gapscope::analyzers
