// What a frame of a sampled stack says about its thread's activity.
#pragma once

#include <string_view>

#include "base/strings.h"
#include "trace/model/vocabulary.h"

namespace gapscope::frameworks {

struct NativeFunction {
  std::string_view path;     // of its library
  std::string_view library;  // the last part of that
  /// Demangled, and empty where the symbol is missing.
  std::string_view signature;
  /// Qualified, without return type, template arguments or parameters.
  std::string_view name;
};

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
  /// A part of the framework's own support for profilers, which also runs when none is listening.
  bool runs_unobserved = false;
};

constexpr bool is_heap_function(std::string_view name) {
  return starts_with_any(name, {"operator new", "operator delete", "_int_", "tc_", "je_", "mi_"}) ||
         contains_any(name, {"malloc", "calloc", "realloc", "memalign", "aligned_alloc", "mmap",
                             "munmap", "madvise", "brk"}) ||
         name.ends_with("free");
}

struct PythonFrame {
  Owner owner{};
  std::string_view file;
  std::string_view function;
};

/// Where a stack is in a framework's making an array of a list.
enum class ListWalk : uint8_t { none, in_constructor, in_helper };

/// What a Python stack says, from its outermost frame down to some frame.
struct PythonContext {
  /// Overrides whatever runs inside.
  Activity enclosing = Activity::unknown;
  /// The stack is that of a process that only serves another.
  bool in_worker = false;

  // These are set by the innermost frame outside the standard library.
  /// What it is to run a native library that is no framework.
  Activity foreign = Activity::user_native;
  ListWalk walk = ListWalk::none;

  // These are set by the innermost frame.
  bool runs_backward = false;
  bool in_numpy = false;

  /// The outermost claim holds. A module that is being loaded makes none, nor does the user's code.
  void enclose(const PythonFrame& frame, Activity activity) {
    if (enclosing == Activity::unknown && frame.owner != Owner::user &&
        frame.function != "<module>")
      enclosing = activity;
  }
};

}  // namespace gapscope::frameworks
