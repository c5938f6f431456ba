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

}  // namespace gapscope::collector::jax::call_hook
