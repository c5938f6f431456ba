// What compiling does to a CPU's kernels, apart from fusing them.
#pragma once

#include "analyzers/findings/inquiry.h"

namespace gapscope {

/// Whether the selection, as one XLA program, would find its memory mapped from the call before.
bool reuses_pages_when_compiled(const Inquiry& inquiry, const Selection& selection);

/// The part of a dispatch's kernel that such a program is spared. Each dispatch allocates its
/// result anew, and meets the page faults of a large one unless the allocator has kept the pages.
Estimate page_faults_ns(const Inquiry& inquiry, const Operation& op);

/// `saved_ns` of the whole run, less what the compiler's own kernels may add to it.
Estimate less_added_kernels(const Inquiry& inquiry, Estimate saved_ns);

}  // namespace gapscope
