// Puts a function of ours between Python and every jitted function.
//
// Python calls each through a pointer in the instance, which JAX sets after we see it allocated. So
// while an instance may still have JAX's pointer, the type sends all calls through its call slot,
// where we replace it. That detour builds a tuple, and costs the shortest calls 2%.
#pragma once

#include "collector/jax/objects.h"
#include "collector/python/call_hooks.h"

namespace gapscope::collector::jax::call_hook {

using python::VectorCall;

/// JAX's own function, which ours is to call. `install` sets it.
constinit inline VectorCall hosts_call = nullptr;

/// False if the type of `jitted` is not laid out as expected.
bool install(Object* jitted, VectorCall ours);

/// Promises that no instance older than `install` will be called, so that the detour can be left
/// out. `newest` was made since, and shows whether we see instances being allocated.
void allow_direct_calls(Object* newest);

/// Between recordings there is no detour, and each instance gets JAX's pointer back at its next
/// call, for which ours is to call the second.
void rest(bool rests);
void unhook_if_resting(Object* function);

}  // namespace gapscope::collector::jax::call_hook
