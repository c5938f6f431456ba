// The names of events that gapscope itself adds to a trace.
#pragma once

#include <string_view>

namespace gapscope::inline trace {

/// The range that `gapscope.step()` records.
constexpr std::string_view kStepMarkName = "gapscope.step";

/// Names the moment from which a process's device work is missing, as another profiler took over.
constexpr std::string_view kDeviceRecordingEndsName = "gapscope: GPU recording ends";

}  // namespace gapscope::inline trace
