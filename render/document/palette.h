#pragma once

#include <algorithm>
#include <string>

#include "analyzers/results/category.h"
#include "trace/model/vocabulary.h"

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

/// Of a function in a flame graph, to be drawn with `opacity_of`.
constexpr uint32_t colour_of(Owner owner) {
  switch (owner) {
    case Owner::user: return 0x1fbf8f;
    case Owner::framework: return 0xe69f00;
    case Owner::library: return 0x56b4e9;
    case Owner::standard_library: return 0xcc79a7;
    case Owner::profiler:
    case Owner::native: break;
  }
  return 0x999999;
}

/// Out of 255. Only the user's code is solid, so it stands out on light and on dark paper.
constexpr uint32_t opacity_of(Owner owner) { return owner == Owner::user ? 255 : 72; }

}  // namespace gapscope::render
