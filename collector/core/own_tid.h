#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace gapscope::collector {

/// gettid(), which glibc has only from 2.30 on.
inline pid_t own_tid() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace gapscope::collector
