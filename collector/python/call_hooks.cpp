#include "collector/python/call_hooks.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>

#include "collector/core/safe_read.h"
#include "collector/core/symbols.h"
#include "collector/python/objects.h"

namespace gapscope::collector::python {
namespace {

constexpr size_t kDefinitionOffsetInMethod = 16;

bool has_type(Object* object, const char* name) {
  Object* type = nullptr;
  return find_symbol(RTLD_DEFAULT, name, type) && type_of(object) == type;
}

/// Through the kernel, which refuses memory that is read-only.
template <typename Value>
bool write_value(uintptr_t address, Value value) {
  const iovec source{static_cast<void*>(&value), sizeof(value)};
  const iovec target = memory_at(address, sizeof(value));
  return process_vm_writev(getpid(), &source, 1, &target, 1, 0) == sizeof(value);
}

uintptr_t call_slot_of(Object* function) {
  return address_of(function) +
         direct_read<size_t>(address_of(type_of(function)) + kVectorcallOffset);
}

}  // namespace

/// What the interpreter does for a native function that has no call pointer. It is exported so that
/// the recorder does not take what it calls for the profiler's own work.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_with_tuple(
    Object* function, Object* const* values, size_t count_and_flag, Object* keyword_names) {
  constexpr int kCallSlot = 50;  // Py_tp_call
  const size_t count = positional_count(count_and_flag);
  const ssize_t named = keyword_names != nullptr ? objects.tuple_size(keyword_names) : 0;
  Object* arguments = tuple_of({values, count});
  Object* keywords = arguments != nullptr && named > 0 ? objects.py_build_value("{}") : nullptr;
  bool is_ready = arguments != nullptr && (named == 0 || keywords != nullptr);
  for (ssize_t i = 0; is_ready && i < named; ++i) {
    is_ready = objects.dict_set_item(keywords, api()->tuple_get_item(keyword_names, i),
                                     values[count + static_cast<size_t>(i)]) == 0;
  }
  const auto call =
      reinterpret_cast<KeywordCall>(objects.type_get_slot(type_of(function), kCallSlot));
  Object* result = is_ready ? call(function, arguments, keywords) : nullptr;
  api()->dec_ref(arguments);
  api()->dec_ref(keywords);
  return result;
}

bool hook_function(Object* function, VectorCall ours, VectorCall& hosts) {
  if (!has_type(function, "PyFunction_Type")) return false;
  const uintptr_t slot = call_slot_of(function);
  const auto present = direct_read<VectorCall>(slot);
  if (present == ours) return true;
  if (present == nullptr || (hosts != nullptr && present != hosts)) return false;
  hosts = present;
  // From Python 3.12 on, the interpreter has to be told.
  void (*set_vectorcall)(Object*, VectorCall) = nullptr;
  if (!find_symbol(RTLD_DEFAULT, "PyFunction_SetVectorcall", set_vectorcall))
    return write_value(slot, reinterpret_cast<void*>(ours));
  set_vectorcall(function, ours);
  return true;
}

bool hook_native_function(Object* function, VectorCall ours, VectorCall& hosts) {
  if (!has_type(function, "PyCFunction_Type")) return false;
  const auto present = direct_read<VectorCall>(call_slot_of(function));
  if (present == ours) return true;
  // The interpreter calls past the pointer if the flags are exactly those of a common kind.
  constexpr int kCoexists = 0x40;  // METH_COEXIST, which means nothing outside a class
  const uintptr_t flags = direct_read<uintptr_t>(address_of(function) + kDefinitionOffsetInMethod) +
                          offsetof(MethodDef, flags);
  if (present != nullptr) write_value(flags, direct_read<int>(flags) | kCoexists);
  hosts = present != nullptr ? present : gapscope_calling_with_tuple;
  return write_value(call_slot_of(function), reinterpret_cast<void*>(ours));
}

bool hook_native_method(Object* method, KeywordCall ours, KeywordCall& hosts) {
  void* (*function_of)(Object*) = nullptr;
  if (hosts != nullptr || !has_type(method, "PyCFunction_Type") ||
      !find_symbol(RTLD_DEFAULT, "PyCFunction_GetFunction", function_of))
    return false;
  const auto address = direct_read<uintptr_t>(address_of(method) + kDefinitionOffsetInMethod);
  const std::optional<MethodDef> definition = safe_read<MethodDef>(address);
  void* present = function_of(method);
  if (!definition || reinterpret_cast<void*>(definition->function) != present ||
      definition->flags != with_keywords("", ours).flags)
    return false;
  hosts = reinterpret_cast<KeywordCall>(present);
  return write_value(address + offsetof(MethodDef, function), reinterpret_cast<void*>(ours));
}

}  // namespace gapscope::collector::python
