#pragma once

#include <vector>

#include "analyzers/device/rank.h"
#include "analyzers/results/settings.h"

namespace gapscope::analyzers {

/// The framework's settings, then each optimizer and data loader.
std::vector<FrameworkSetting> settings_of(const Rank& rank);

}  // namespace gapscope::analyzers
