#include "collector/cupti/injection.h"

#include "collector/core/recorder_launch.h"
#include "collector/core/session.h"
#include "collector/python/interpreter.h"
#include "collector/python/probe.h"
#include "collector/torch/probe.h"

namespace gapscope::collector::cupti {
namespace {

int start_python_probes(void* /*unused*/) {
  if (!torch::is_loaded()) python::start_probes();  // PyTorch's import knows the right moment
  return 0;
}

}  // namespace

void claim_injection_variable(const char* variable, std::string_view what, Settings& settings) {
  const char* value = environment_value(variable);
  const std::string_view holder = value != nullptr ? value : "";
  if (holder.empty() || holder.ends_with("/libgapscope.so")) {
    if (holder != collector_path()) export_value(variable, collector_path());
  } else {
    settings.warnings.push_back(std::string("another tool, such as Nsight, has set ") + variable +
                                ", so " + std::string(what) + " was not recorded");
  }
}

bool activate_for_injection() {
  const bool was_recording = is_recording();
  activate_with_native_work();
  if (!was_recording && is_recording() && python::is_present() &&
      python::api()->is_initialized() != 0) {
    python::api()->add_pending_call(start_python_probes, nullptr);  // the GIL may not be ours
  }
  return is_recording();
}

}  // namespace gapscope::collector::cupti
