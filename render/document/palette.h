#pragma once

#include <algorithm>
#include <string>

#include "analyzers/results/category.h"

namespace gapscope::render {

/// 0xRRGGBB. Okabe and Ito's colours and two of Tol's, which colour-blind readers can tell apart.
constexpr uint32_t colour_of(analyzers::Category category) {
  switch (category) {
    case analyzers::Category::compute: return 0x0072b2;
    case analyzers::Category::fusion_gap: return 0x56b4e9;
    case analyzers::Category::transfer: return 0xcc79a7;
    case analyzers::Category::communication: return 0x6f4c9b;
    case analyzers::Category::framework_overhead: return 0xe69f00;
    case analyzers::Category::compile: return 0x882255;
    case analyzers::Category::user_code: return 0x009e73;
    case analyzers::Category::gc: return 0xd55e00;
    case analyzers::Category::wait: return 0xd8c922;
    case analyzers::Category::profiler: return 0x666666;
    case analyzers::Category::unattributed: break;
  }
  return 0xaaaaaa;
}

}  // namespace gapscope::render
