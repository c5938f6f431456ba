// What a native frame, and a stack of them, says about a thread's activity.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace gapscope::recorder {

struct NativeMeaning {
  enum class Weight {
    neutral,      // a helper that works for its caller: libc, containers, Python's object layer
    heap,         // malloc and free
    nameless,     // framework code whose symbol was stripped
    foreign,      // a library that is no framework
    own,          // the time is `activity`, unless a frame further in has one of its own
    kernel_host,  // like `own`, but nameless code that it calls is a kernel
    cast,         // like `own`, but a kernel that it calls is a conversion
    awaits,       // like `own`, but a thread that is blocked under it waits for kernels
    hands_over,   // like `own`, but a thread that is blocked under it waits for a sampled pool
    inclusive,    // the time is `activity`, whatever runs further in
    bytecode,     // the interpreter's loop, where the native stack stops mattering
  };
  Weight weight = Weight::neutral;
  Activity activity = Activity::unknown;
  /// What looks like a kernel under this frame only prepares one for a device.
  bool drives_device = false;
};

/// `function` is demangled, and empty where the symbol is missing.
NativeMeaning meaning_of(std::string_view library_path, std::string_view function);

/// The same in a process whose only framework is NumPy.
NativeMeaning meaning_beside_numpy(std::string_view library_path, std::string_view function);

/// Whether a thread that is blocked under these frames waits for kernels that others run.
bool awaits_kernels(std::span<const NativeMeaning> frames);

/// `frames` go from the innermost outwards. Nothing when only the Python stack can tell.
std::optional<Activity> native_activity(std::span<const NativeMeaning> frames);

}  // namespace gapscope::recorder
