#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include "trace/spool/host.h"

namespace gapscope::collector::cupti {

/// Flags that threads raise and wait for. It has no lock, so `_exit` may use it in a signal
/// handler.
class FutexFlags {
 public:
  void raise(uint32_t flags) {
    word_.fetch_or(flags);
    syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
  }
  void lower(uint32_t flags) { word_.fetch_and(~flags); }

  /// Returns those of `flags` that are raised, which is none if the deadline has passed first.
  uint32_t wait_for_any(uint32_t flags, int64_t deadline_ns) {
    const int hosts_errno = errno;
    uint32_t seen = word_.load();
    for (; (seen & flags) == 0; seen = word_.load()) {
      const int64_t left_ns = deadline_ns - spool::now_ns();
      if (left_ns <= 0) break;
      const timespec timeout{left_ns / kSecondNs, left_ns % kSecondNs};
      syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, seen, &timeout, nullptr, 0);
    }
    errno = hosts_errno;
    return seen & flags;
  }

 private:
  std::atomic<uint32_t> word_{0};
};

}  // namespace gapscope::collector::cupti
