// Changes how Python treats the instances of a type, for calls that never look up an attribute.
#pragma once

#include "collector/jax/objects.h"

namespace gapscope::collector::jax {

/// As Python numbers them.
enum class TypeSlot : uint8_t { get_buffer = 1, allocate = 47, call = 50, deallocate = 52 };

/// Returns the slot's old value, or null if the type's layout disagrees with the public API.
void* exchange_slot(Object* type, TypeSlot slot, void* replacement);

template <typename Function>
bool replace_slot(Object* type, TypeSlot slot, Function* replacement, Function*& original) {
  void* old = exchange_slot(type, slot, reinterpret_cast<void*>(replacement));
  if (old != nullptr) original = reinterpret_cast<Function*>(old);
  return old != nullptr;
}

[[nodiscard]] size_t instance_bytes(Object* type);

/// Whether each instance holds the pointer by which it is called. The two below need that.
[[nodiscard]] bool has_vectorcall(Object* type);

[[nodiscard]] void* vectorcall_pointer_in(Object* instance);

/// Where it is not allowed, Python uses the type's call slot.
void allow_vectorcall(Object* type, bool allowed);

}  // namespace gapscope::collector::jax
