// The names of events that gapscope itself adds to a trace.
#pragma once

#include <cstdint>
#include <string_view>

namespace gapscope::inline trace {

/// The range that `gapscope.step()` records.
constexpr std::string_view kStepMarkName = "gapscope.step";

/// A scope with the role `profiler`: calls came too fast for each to have a scope of its own.
constexpr std::string_view kPassesOmittedName = "gapscope: calls omitted";

/// The correlation of a pass whose module is in evaluation mode, with gradients off or on.
constexpr int64_t kInEvaluationMode = 1;
constexpr int64_t kEvaluatesWithGradients = 2;
/// That of a backward pass which returns its gradients, and so adds none to the parameters'.
constexpr int64_t kReturnsGradients = 1;

/// Names the moment from which a process's device work is missing, as another profiler took over.
constexpr std::string_view kDeviceRecordingEndsName = "gapscope: GPU recording ends";

}  // namespace gapscope::inline trace
