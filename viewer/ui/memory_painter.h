#pragma once

#include "viewer/model/memory_row.h"
#include "viewer/ui/widgets.h"

namespace gapscope::viewer {

/// `view` is the time across `box`.
void paint_memory(const Theme& theme, const MemoryRow& row, const Viewport& view, const Box& box);

}  // namespace gapscope::viewer
