// What other profilers leave out, and how to have it recorded.
#pragma once

#include <string_view>

namespace gapscope::frameworks {

/// The option of that profiler which shows what the host does between operators, as the end of
/// "record with". Empty if it has none that gapscope reads.
std::string_view option_for_host_time(std::string_view source);

/// The command that shows what else ran on a device, by the name of any call into its runtime.
std::string_view command_for_device_gaps(std::string_view runtime_call);

}  // namespace gapscope::frameworks
