#include "collector/autograd/probe.h"

#include "collector/autograd/scripts.inc"

namespace gapscope::collector::autograd {

constinit const Probe kProbe{.scripts = kScripts};

}  // namespace gapscope::collector::autograd
