#include "collector/torch/module_names.h"

#include <string>
#include <unordered_map>
#include <utility>

#include "collector/core/threads.h"
#include "collector/python/objects.h"
#include "trace/spool/host.h"

namespace gapscope::collector::torch {
namespace {

using python::api;
using python::Object;
using python::objects;
using python::Reference;

constexpr size_t kMostModules = size_t{1} << 16U;

struct NamedModule {
  Object* weak_reference = nullptr;
  std::string name;
};

ModuleNamer module_namer;
bool has_new_owners = false;
Object* last_owner = nullptr;  // only compared

std::unordered_map<Object*, NamedModule>& named_modules() {
  static auto* modules = new std::unordered_map<Object*, NamedModule>();
  return *modules;
}

void forget_names() {
  for (const auto& [module, named] : std::exchange(named_modules(), {}))
    api()->dec_ref(named.weak_reference);
}

/// Another thread may take the GIL meanwhile. Only pointers are held, as it may never give it back.
Object* ask_for_name(Object* module, bool is_outermost) {
  Object* compiler = objects.object_call_function(module_namer.set_eval_frame, "(O)", api()->none);
  if (compiler == nullptr) return nullptr;
  Object* name =
      objects.object_call_function(module_namer.name_of, "Oi", module, is_outermost ? 1 : 0);
  const python::SavedError saved;
  const Reference restored(
      objects.object_call_function(module_namer.set_eval_frame, "(N)", compiler));
  return name;
}

}  // namespace

void name_modules_with(const ModuleNamer& namer) {
  python::replace_reference(module_namer.name_of, namer.name_of);
  python::replace_reference(module_namer.owners, namer.owners);
  python::replace_reference(module_namer.set_eval_frame, namer.set_eval_frame);
}

void note_owner(Object* module) {
  if (std::exchange(last_owner, module) == module ||
      std::cmp_greater(objects.list_size(module_namer.owners), kMostModules))
    return;
  if (const Reference weak(objects.weakref_new_ref(module, nullptr)); weak) {
    const Reference done(api()->object_call_method(module_namer.owners, "append", "O", weak.get()));
    has_new_owners = true;
  }
}

std::string_view name_of_module(Object* module, bool is_outermost) {
  if ((is_outermost && std::exchange(has_new_owners, false)) ||
      named_modules().size() > kMostModules) {
    last_owner = nullptr;
    forget_names();
  }
  if (const auto known = named_modules().find(module); known != named_modules().end()) {
    const NamedModule& named = known->second;
    if ((!is_outermost || !named.name.empty()) &&
        Reference(objects.object_call_no_args(named.weak_reference)).get() == module)
      return named.name;
  }
  const int64_t start_ns = spool::now_ns();
  const Reference name(ask_for_name(module, is_outermost));
  if (Thread* thread = this_thread()) thread->cost.add_timed_event(spool::now_ns() - start_ns);
  const Reference weak(objects.weakref_new_ref(module, nullptr));
  if (!name || !weak) return {};
  NamedModule& named = named_modules()[module];
  python::replace_reference(named.weak_reference, weak.get());
  named.name = name.get() == api()->none ? "" : python::text_of(name.get());
  return named.name;
}

}  // namespace gapscope::collector::torch
