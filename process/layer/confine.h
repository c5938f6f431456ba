// What the kernel enforces on a redirected program and all its descendants.
#pragma once

#include <string>
#include <vector>

namespace gapscope::process {

/// From now on each call that names a file waits for our tracer, and fails if there is none. Where
/// the kernel has Landlock, it also refuses writes outside `writable`, should the tracer let one
/// through. Throws InputError.
void confine_writes(const std::vector<std::string>& writable);

}  // namespace gapscope::process
