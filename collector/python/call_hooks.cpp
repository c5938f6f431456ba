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
bool write_pointer(uintptr_t address, void* value) {
  const iovec source{static_cast<void*>(&value), sizeof(value)};
  const iovec target = memory_at(address, sizeof(value));
  return process_vm_writev(getpid(), &source, 1, &target, 1, 0) == sizeof(value);
}

}  // namespace

bool hook_function(Object* function, VectorCall ours, VectorCall& hosts) {
  if (!has_type(function, "PyFunction_Type")) return false;
  const uintptr_t slot =
      address_of(function) + direct_read<size_t>(address_of(type_of(function)) + kVectorcallOffset);
  const auto present = direct_read<VectorCall>(slot);
  if (present == ours) return true;
  if (present == nullptr || (hosts != nullptr && present != hosts)) return false;
  hosts = present;
  // From Python 3.12 on, the interpreter has to be told.
  void (*set_vectorcall)(Object*, VectorCall) = nullptr;
  if (!find_symbol(RTLD_DEFAULT, "PyFunction_SetVectorcall", set_vectorcall))
    return write_pointer(slot, reinterpret_cast<void*>(ours));
  set_vectorcall(function, ours);
  return true;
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
  return write_pointer(address + offsetof(MethodDef, function), reinterpret_cast<void*>(ours));
}

}  // namespace gapscope::collector::python
