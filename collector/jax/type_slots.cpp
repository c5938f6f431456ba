#include "collector/jax/type_slots.h"

#include <cstring>

namespace gapscope::collector::jax {
namespace {

using python::kVectorcallOffset;

// Offsets in PyTypeObject.
constexpr size_t kInstanceBytesOffset = 32;
constexpr size_t kDeallocateOffset = 48;
constexpr size_t kCallOffset = 128;
constexpr size_t kBufferProceduresOffset = 160;
constexpr size_t kFlagsOffset = 168;
constexpr size_t kAllocateOffset = 304;

constexpr unsigned long kHasVectorcall = 1UL << 11U;
constexpr unsigned long kIsHeapType = 1UL << 9U;
constexpr unsigned long kIsMetatype = 1UL << 31U;

template <typename Value>
void write(uintptr_t address, Value value) {
  std::memcpy(memory_at(address, sizeof(value)).iov_base, &value, sizeof(value));
}

/// A static type could lie in memory that is read-only.
bool is_heap_type(Object* type) {
  if ((objects.type_get_flags(type_of(type)) & kIsMetatype) == 0) return false;
  const unsigned long flags = objects.type_get_flags(type);
  return (flags & kIsHeapType) != 0 &&
         direct_read<unsigned long>(address_of(type) + kFlagsOffset) == flags;
}

/// 0 if the type has no such slot.
uintptr_t address_of_slot(Object* type, TypeSlot slot) {
  switch (slot) {
    case TypeSlot::allocate: return address_of(type) + kAllocateOffset;
    case TypeSlot::call: return address_of(type) + kCallOffset;
    case TypeSlot::deallocate: return address_of(type) + kDeallocateOffset;
    case TypeSlot::get_buffer: break;
  }
  return direct_read<uintptr_t>(address_of(type) + kBufferProceduresOffset);
}

size_t size_at(Object* type, size_t offset) {
  return direct_read<size_t>(address_of(type) + offset);
}

}  // namespace

void* exchange_slot(Object* type, TypeSlot slot, void* replacement) {
  const uintptr_t address = is_heap_type(type) ? address_of_slot(type, slot) : 0;
  if (address == 0) return nullptr;
  void* original = objects.type_get_slot(type, static_cast<int>(slot));
  if (original == nullptr || original == replacement || direct_read<void*>(address) != original) {
    return nullptr;
  }
  write(address, replacement);
  return original;
}

size_t instance_bytes(Object* type) { return size_at(type, kInstanceBytesOffset); }

bool has_vectorcall(Object* type) {
  return is_heap_type(type) && (objects.type_get_flags(type) & kHasVectorcall) != 0 &&
         size_at(type, kVectorcallOffset) > 0 &&
         size_at(type, kVectorcallOffset) < instance_bytes(type);
}

void* vectorcall_pointer_in(Object* instance) {
  const size_t offset = size_at(type_of(instance), kVectorcallOffset);
  return memory_at(address_of(instance) + offset, sizeof(void*)).iov_base;
}

void allow_vectorcall(Object* type, bool allowed) {
  const unsigned long flags = objects.type_get_flags(type) & ~kHasVectorcall;
  write(address_of(type) + kFlagsOffset, allowed ? flags | kHasVectorcall : flags);
}

}  // namespace gapscope::collector::jax
