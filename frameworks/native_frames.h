// What a native frame, and a stack of them, says about a thread's activity.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "frameworks/interface/frames.h"

namespace gapscope::frameworks {

/// `function` is demangled, and empty where the symbol is missing.
NativeMeaning meaning_of(std::string_view library_path, std::string_view function);

/// The same in a process whose only framework is NumPy.
NativeMeaning meaning_beside_numpy(std::string_view library_path, std::string_view function);

/// Whether a thread that is blocked under these frames waits for kernels that others run.
bool awaits_kernels(std::span<const NativeMeaning> frames);

/// Whether the frame is a thread pool handing out work or waiting for it.
bool coordinates_threads(std::string_view library_path, std::string_view function);

/// `frames` go from the innermost outwards. Nothing when only the Python stack can tell.
std::optional<Activity> native_activity(std::span<const NativeMeaning> frames);

}  // namespace gapscope::frameworks
