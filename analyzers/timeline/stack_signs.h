#pragma once

#include <vector>

#include "frameworks/libraries/frame_signs.h"
#include "trace/model/trace.h"

namespace gapscope::analyzers {

using frameworks::Sign;
using frameworks::SignSet;

/// What the frames of Python stacks suggest, worked out once for each that is asked about.
class StackSigns {
 public:
  explicit StackSigns(const Trace& trace) : trace_(&trace) {}

  /// Of its innermost frame.
  SignSet of_top(StackId stack);
  /// Of all its frames.
  SignSet of(StackId stack);
  bool has(const Sample& sample, Sign sign) { return of(sample.stack).has(sign); }

  /// Whether asyncio has nothing to run. A task that blocks has the loop further out.
  bool awaits_events(const Sample& sample) {
    return sample.blocked && (of_top(sample.stack).has(Sign::native_event_loop) ||
                              of_top(trace_->stacks[sample.stack].caller).has(Sign::event_loop));
  }

 private:
  const Trace* trace_;
  FlatMap<FrameId, SignSet> frames_;
  FlatMap<StackId, SignSet> stacks_;
};

}  // namespace gapscope::analyzers
