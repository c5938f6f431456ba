// Where a device's work is not recorded, waiting for it would pass for something else. So only the
// steps are judged in which it is: those before another profiler took over, or those of a window.
#pragma once

#include "analyzers/steps/steps.h"

namespace gapscope::analyzers {

void keep_while_device_is_recorded(const Timeline& timeline, Steps& steps);

}  // namespace gapscope::analyzers
