#include "frameworks/libraries/profilers.h"

namespace gapscope::frameworks {

std::string_view option_for_host_time(std::string_view source) {
  if (source == "kineto") return "torch.profiler.profile(with_stack=True)";
  if (source == "nsys")
    return "nsys profile -t cuda,nvtx inside torch.autograd.profiler.emit_nvtx()";
  if (source == "xplane")
    return "python_tracer_level=1 in tf.profiler.experimental.ProfilerOptions or "
           "jax.profiler.ProfileOptions";
  return "";
}

std::string_view command_for_device_gaps(std::string_view runtime_call) {
  return runtime_call.starts_with("hip")
             ? "rocprofv3 --hip-trace --kernel-trace"
             : "nsys profile -t cuda,nvtx --cuda-graph-trace=node --gpuctxsw=true";
}

}  // namespace gapscope::frameworks
