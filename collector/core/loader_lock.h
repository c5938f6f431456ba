#pragma once

#include <link.h>
#include <pthread.h>

#include <cerrno>

#include "collector/core/own_thread.h"
#include "trace/spool/host.h"

namespace gapscope::collector {

inline bool joins_within(pthread_t thread, int64_t limit_ns) {
  const int64_t deadline_ns = spool::clock_ns(CLOCK_REALTIME) + limit_ns;
  const timespec deadline{deadline_ns / kSecondNs, deadline_ns % kSecondNs};
  return pthread_timedjoin_np(thread, nullptr, &deadline) != ETIMEDOUT;
}

/// Whether the loaded libraries can be listed. In the child of a fork, glibc leaves their list
/// locked for ever if another thread was using it. Only a thread that we can spare may find out.
inline bool can_list_libraries(int64_t limit_ns = 2 * kSecondNs) {
  const auto list = [](void* /*unused*/) -> void* {
    dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 1; }, nullptr);
    return nullptr;
  };
  pthread_t scout{};
  if (!start_own_thread(scout, list) || joins_within(scout, limit_ns)) return true;
  pthread_detach(scout);
  return false;
}

}  // namespace gapscope::collector
