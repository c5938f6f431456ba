// Records calls of jitted functions, which is also how JAX runs each eager primitive.
#pragma once

#include <optional>
#include <span>

#include "collector/core/threads.h"
#include "collector/jax/functions.h"
#include "collector/jax/leaves.h"

namespace gapscope::collector::jax {

/// A call in progress. It is trivially destructible, like all that a forwarding frame holds: at
/// exit, Python ends its daemon threads by unwinding them with another C++ runtime than ours.
struct Dispatch {
  Object* function;
  Object* const* values;  // the positional arguments, then those with keywords
  size_t positional_count;
  Object* keyword_names;  // a tuple, or null
  Dispatch* outer;
  int64_t start_ns = 0;
  int64_t start_cpu_ns = 0;  // read only for a heavy function
  int64_t cost_ns = 0;
  bool is_timed = false;  // else `start_ns` is that of the earliest compiling seen inside it
  bool compiled = false;
  bool has_scope = false;
  bool encloses_a_run = false;
  uint64_t program = 0;               // the number of the last one that it compiled
  std::optional<Function> described;  // if the call is to be recorded

  void note_running_at(int64_t time_ns) {
    if (!is_timed && (start_ns == 0 || time_ns < start_ns)) start_ns = time_ns;
  }

  [[nodiscard]] std::span<Object* const> all_values() const {
    const ssize_t keywords = keyword_names != nullptr ? objects.tuple_size(keyword_names) : 0;
    return {values, positional_count + static_cast<size_t>(keywords)};
  }
};

/// Hashes by which to tell which of its function's programs a call ran.
struct CallIdentity {
  uint64_t shapes;
  uint64_t others;
  Object* first_result;  // borrowed; null if the call ran nothing
};

CallIdentity identity_of(const Dispatch& call, const Function& function, const Leaves& arguments,
                         const Leaves& results);

/// The innermost call on this thread, or null.
[[gnu::tls_model("initial-exec")]] inline thread_local Dispatch* current_dispatch = nullptr;

/// Of all functions of the type of `jitted`. False if that is not laid out as expected.
bool watch_dispatches(Object* jitted);

/// Has the next call timed, even one that would only be counted. It needs no GIL.
void look_at_next_call();

}  // namespace gapscope::collector::jax
