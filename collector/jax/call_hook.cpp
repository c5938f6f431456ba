#include "collector/jax/call_hook.h"

#include <utility>

#include "collector/jax/type_slots.h"

namespace gapscope::collector::jax::call_hook {
namespace {

VectorCall our_call = nullptr;
Object* (*hosts_call_slot)(Object*, Object*, Object*) = nullptr;
Object* (*hosts_allocate)(Object*, ssize_t) = nullptr;
void (*hosts_deallocate)(Object*) = nullptr;

Object* newest_unhooked = nullptr;  // borrowed
bool sees_every_instance = false;
Object* jitted_type = nullptr;  // JAX's module keeps it
bool is_resting = false;

void hook(Object* function) {
  if (function == nullptr || is_resting) return;
  auto& pointer = *static_cast<VectorCall*>(vectorcall_pointer_in(function));
  if (pointer == hosts_call) pointer = our_call;
}

Object* allocate(Object* type, ssize_t items) {
  Object* function = hosts_allocate(type, items);
  hook(std::exchange(newest_unhooked, function));
  allow_vectorcall(type, is_resting);
  return function;
}

void deallocate(Object* function) {
  if (function == newest_unhooked) newest_unhooked = nullptr;
  hosts_deallocate(function);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_jax_by_slot(Object* function,
                                                                               Object* arguments,
                                                                               Object* keywords) {
  hook(function);
  hook(std::exchange(newest_unhooked, nullptr));
  allow_vectorcall(type_of(function), sees_every_instance || is_resting);
  return hosts_call_slot(function, arguments, keywords);
}

bool install(Object* jitted, VectorCall ours) {
  Object* type = type_of(jitted);
  if (hosts_call != nullptr || !has_vectorcall(type)) return false;
  hosts_call = *static_cast<VectorCall*>(vectorcall_pointer_in(jitted));
  our_call = ours;
  if (hosts_call == nullptr ||
      !replace_slot(type, TypeSlot::call, gapscope_calling_jax_by_slot, hosts_call_slot)) {
    return false;
  }
  jitted_type = type;
  allow_vectorcall(type, false);
  if (replace_slot(type, TypeSlot::deallocate, deallocate, hosts_deallocate)) {
    replace_slot(type, TypeSlot::allocate, allocate, hosts_allocate);
  }
  return true;
}

void rest(bool rests) {
  // Direct calls cost next to nothing, and could not be had again.
  if (jitted_type == nullptr || sees_every_instance || std::exchange(is_resting, rests) == rests)
    return;
  allow_vectorcall(jitted_type, rests);
}

void unhook_if_resting(Object* function) {
  if (is_resting) *static_cast<VectorCall*>(vectorcall_pointer_in(function)) = hosts_call;
}

void allow_direct_calls(Object* newest) { sees_every_instance = newest == newest_unhooked; }

}  // namespace gapscope::collector::jax::call_hook
