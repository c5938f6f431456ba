// What the names of CUDA's and ROCm's calls, ranges and libraries mean.
#pragma once

#include <optional>
#include <string_view>

#include "frameworks/interface/frames.h"

namespace gapscope::frameworks {

/// `Role::none` for what is not theirs.
Role device_role(EventKind kind, std::string_view name);

/// Whether a synchronizing call of this name waits for all of a device's streams.
inline bool awaits_whole_device(std::string_view call) {
  return call.ends_with("DeviceSynchronize");
}

/// Nothing unless the library, given without its folder, is theirs.
std::optional<NativeMeaning> device_library_meaning(std::string_view library);

}  // namespace gapscope::frameworks
