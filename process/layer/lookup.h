// Follows a path through a shadow tree as the kernel would through real folders.
#pragma once

#include <sys/types.h>

#include <string>

#include "process/layer/shadow.h"

namespace gapscope::process {

/// Whose path it is, which decides what /proc/self means.
struct CallerIds {
  pid_t process;
  pid_t thread;
};

/// `path` is absolute. Only its last part may be missing, or a link. Throws CallFailure.
FilePlace look_up(ShadowTree& tree, CallerIds caller, std::string path, bool follow_last);

}  // namespace gapscope::process
