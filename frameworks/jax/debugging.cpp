#include <array>

#include "base/strings.h"
#include "frameworks/jax/jax.h"

namespace gapscope::frameworks {
namespace {

bool checks_results(std::string_view file, std::string_view function) {
  return contains(file, "jax/_src/") &&
         contains_any(function, {"check_special", "_nan_check_posthook"});
}

constexpr std::string_view kChecksEvidence =
    "Each call waits for its results, and searches them on the host.";

constexpr auto kJaxSwitches = std::to_array<DebuggingSwitch>({
    {"jax_debug_nans", "jax_debug_nans", kChecksEvidence,
     "Turn it off, except while you hunt a NaN. A NaN then no longer raises.",
     DebuggingSwitch::Effect::runs_checks, checks_results},
    {"jax_debug_infs", "jax_debug_infs", kChecksEvidence,
     "Turn it off, except while you hunt an overflow. An infinity then no longer raises.",
     DebuggingSwitch::Effect::runs_checks, checks_results},
    {"jax_disable_jit", "jax_disable_jit", "Jitted functions run one operator at a time.",
     "Turn it off, except while you step through the code.",
     DebuggingSwitch::Effect::disables_compiling},
});

}  // namespace

std::span<const DebuggingSwitch> Jax::debugging_switches() const { return kJaxSwitches; }

}  // namespace gapscope::frameworks
