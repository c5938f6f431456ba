#pragma once

#include "trace/model/trace.h"

namespace gapscope::analyzers {

/// What time is charged to. Either id may be none.
struct Cause {
  Activity activity{};
  FrameId site{};
  LabelId outer_operator{};
  bool operator==(const Cause&) const = default;
};

}  // namespace gapscope::analyzers
