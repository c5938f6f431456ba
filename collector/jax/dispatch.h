// Records calls of jitted functions, which is also how JAX runs each eager primitive.
#pragma once

#include <optional>

#include "collector/core/threads.h"
#include "collector/jax/functions.h"

namespace gapscope::collector::jax {

/// A call in progress. It is trivially destructible, like all that a forwarding frame holds: at
/// exit, Python ends its daemon threads by unwinding them with another C++ runtime than ours.
struct Dispatch {
  Object* function;
  Object* arguments;
  Object* keywords;  // or null
  Dispatch* outer = nullptr;
  int64_t start_ns = 0;
  int64_t start_cpu_ns = 0;           // read only for a heavy function
  std::optional<Function> described;  // if the call is to be recorded
  bool compiled = false;
  int64_t cost_ns = 0;
};

/// The innermost call on this thread, or null.
[[gnu::tls_model("initial-exec")]] inline thread_local Dispatch* current_dispatch = nullptr;

/// Puts our function into the call slot of JAX's PjitFunction. False if the type is not laid out as
/// expected.
bool watch_dispatches(Object* type);

}  // namespace gapscope::collector::jax
