// Has _gapscope_jax_memory.py count JAX's live arrays, at moments when the probe is looking anyway:
// after a call that was timed or compiled, an upload or a wait. XLA's allocator cannot be watched.
#pragma once

#include "collector/jax/dispatch.h"

namespace gapscope::collector::jax::census {

/// `take` is a Python function, as _gapscope_jax_native.pyi describes it.
void drive_with(Object* take, Object* array_type);

/// That of the program which this thread has just compiled.
void note_footprint(Footprint footprint);

/// From any thread, without the GIL.
[[nodiscard]] bool is_due(int64_t now_ns);

/// `identity` is that of a call which was recorded, and so need not be worked out again.
void after_call(const Dispatch& call, Object* result, const std::optional<CallIdentity>& identity);

/// `bytes` is 0 if the upload was not recorded.
void after_upload(Object* result, int64_t bytes, int64_t now_ns);

void after_wait(int64_t now_ns);

void take_last();

}  // namespace gapscope::collector::jax::census
