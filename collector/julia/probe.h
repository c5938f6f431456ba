// Records a Julia process: its collections, its threads, and what names the code that it compiles.
#pragma once

#include "collector/core/stream.h"
#include "collector/julia/code_objects.h"

namespace gapscope::collector::julia {

/// Whether this process is Julia and is recorded. Async-signal-safe.
[[nodiscard]] bool is_attached();

/// Starts the recording if this process is Julia. It has to precede Julia's own start.
void attach();

/// The monitor's part, for one spool.
class Watcher {
 public:
  void tick(Stream& stream);

 private:
  CodeObjects objects_;
  uint64_t spooled_bytes_ = 0;
};

}  // namespace gapscope::collector::julia
