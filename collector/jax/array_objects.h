// What can be told of JAX's array objects for next to nothing, and without touching their buffers.
#pragma once

#include "collector/jax/objects.h"

namespace gapscope::collector::jax::array_objects {

void set_type(Object* type);

/// A little more than how many exist, deleted ones included.
[[nodiscard]] int64_t count();

/// As if each element took four bytes; 0 for anything but an array.
int64_t rough_bytes(Object* value);

/// An array that was read keeps a second one over the same buffer, which JAX lists as live too. A
/// new tuple of those among the `candidates` that one of the `arrays` keeps so. Both are lists.
Object* kept_by_others(Object* arrays, Object* candidates);

}  // namespace gapscope::collector::jax::array_objects
