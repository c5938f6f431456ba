#pragma once

#include "analyzers/device/rank.h"
#include "analyzers/results/report.h"

namespace gapscope::analyzers {

Totals totals_of(const Timeline& timeline);

/// Empty for a rank without a device.
DeviceUse device_use_of(const Rank& rank);

}  // namespace gapscope::analyzers
