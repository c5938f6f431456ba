#include "analyzers/results/source_location.h"

namespace gapscope::analyzers {

SourceLocation location_of(const Trace& trace, FrameId frame) {
  const Frame& at = trace.frames[frame];
  return {std::string(trace.strings[at.file]), at.line, std::string(trace.strings[at.function]),
          std::string(trace.strings[at.source])};
}

}  // namespace gapscope::analyzers
