// Finds the requests of a service. Its one script records a scope for each run of a handler, each
// job of a thread pool and each asyncio task; analysis decides which of them are requests.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::services {

extern const Probe kProbe;

}  // namespace gapscope::collector::services
