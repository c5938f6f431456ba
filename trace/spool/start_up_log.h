// What the collector's start cost each process of a run: a file in the spool folder, to which
// processes that are not recorded append too.
#pragma once

#include <cstdint>

namespace gapscope::inline trace::spool {

constexpr const char* kStartUpLogFile = "start-ups";

struct StartUpEntry {
  int64_t time_ns;
  int64_t cost_ns;
  /// The process that may be waiting for it, or 0 if any of the run's may be.
  int64_t waiting_pid;
};

}  // namespace gapscope::inline trace::spool
