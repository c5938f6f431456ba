#include "collector/services/probe.h"

#include "collector/services/scripts.inc"

namespace gapscope::collector::services {

constinit const Probe kProbe{.scripts = kScripts};

}  // namespace gapscope::collector::services
