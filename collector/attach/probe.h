// A recording that `gapscope attach` asks of a running process. The library is then loaded by a
// pending call, on the main thread between two bytecodes, and is never unloaded. The recording
// lasts while `attach` holds its inbox: see trace/spool/attaching.h.
#pragma once

#include "collector/core/probe.h"

namespace gapscope::collector::attach {

extern const Probe kProbe;

}  // namespace gapscope::collector::attach
