// All rows of the samples weigh the same. In a long and steady run fewer samples are taken, and
// each then has several rows with one time.
#pragma once

#include <cstdint>

namespace gapscope::inline trace {

constexpr uint32_t kMostSampleRows = 4;

}  // namespace gapscope::inline trace
