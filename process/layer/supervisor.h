// The layer of kind `redirect`, for containers that allow no namespace and no mount.
//
// A seccomp filter stops each system call that names a file (confine.h). A supervisor, which traces
// the program and its descendants, points the call into a shadow tree (redirect.h, shadow.h). Other
// calls do not stop. If the supervisor dies, so does the program.
//
// The supervisor is no relative of the program's, and has a session of its own. A traced process
// needs its tracer in order to stop, so a supervisor that was stopped with the program's tree would
// leave threads running.
#pragma once

#include "process/layer/layer.h"

namespace gapscope::process {

/// Starts a supervisor of this process. It ends when we and our descendants have. Throws.
void submit_to_supervisor(const WriteLayer& layer);

}  // namespace gapscope::process
