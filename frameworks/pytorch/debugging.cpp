#include <array>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"

namespace gapscope::frameworks {
namespace {

bool detects_anomalies(std::string_view file, std::string_view function) {
  return function == "aten::isnan" || function == "aten::_is_any_true" ||
         function == "aten::item" ||
         (file.ends_with("torch/fx/traceback.py") && function == "format_stack") ||
         contains_any(function,
                      {"AnomalyMetadata", "at::_ops::isnan::", "at::_ops::_is_any_true::"});
}

constexpr auto kSwitches = std::to_array<DebuggingSwitch>({
    {"anomaly_detection", "Autograd's anomaly detection",
     "It formats a Python traceback for every operator, and searches every gradient for NaN.",
     "Turn it off, as with torch.autograd.set_detect_anomaly(False), except while you hunt a NaN. "
     "A NaN gradient then no longer raises.",
     DebuggingSwitch::Effect::runs_checks, detects_anomalies},
    {"launch_blocking", "CUDA_LAUNCH_BLOCKING",
     "The host waits for each kernel before it prepares the next.",
     "Unset CUDA_LAUNCH_BLOCKING, except while you hunt a device's error.",
     DebuggingSwitch::Effect::blocks_launches},
});

}  // namespace

std::span<const DebuggingSwitch> Pytorch::debugging_switches() const { return kSwitches; }

}  // namespace gapscope::frameworks
