#pragma once

#include <compare>

#include "analyzers/timeline/cause.h"
#include "analyzers/timeline/timeline.h"

namespace gapscope::analyzers {

/// Where time is spent, in terms that hold outside the recording windows too: the user's line, or
/// in a trace without lines the outermost operator.
struct LineKey {
  StringId file{};
  int32_t line = 0;
  LabelId outer_operator{};
  auto operator<=>(const LineKey&) const = default;
};

inline LineKey line_key_of(const Trace& trace, CallSite call_site) {
  const Frame& frame = trace.frames[call_site.site];
  return {frame.file, frame.line, is_set(call_site.site) ? LabelId{} : call_site.outer_operator};
}

inline LineKey line_key_of(const Trace& trace, const Cause& cause) {
  return line_key_of(trace, CallSite{cause.site, cause.outer_operator});
}

}  // namespace gapscope::analyzers
