#pragma once

#include <string_view>

namespace gapscope::inline trace {

/// Names the moment from which a process's device work is missing, as another profiler took over.
constexpr std::string_view kDeviceRecordingEndsName = "gapscope: GPU recording ends";

}  // namespace gapscope::inline trace
