#include <array>
#include <vector>

#include "collector/core/threads.h"
#include "collector/memory/probe.h"
#include "collector/python/frames.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"

namespace gapscope::collector::memory {
namespace {

using python::api;
using python::Object;
using python::objects;

spool::CodePosition position_in(Object* code, long offset) {
  Thread* thread = this_thread();
  return thread != nullptr ? python::position_of({code, offset}, *thread) : spool::CodePosition{};
}

Object* recording_number(Object* /*self*/, Object* /*arguments*/) {
  tracker();
  return objects.py_build_value("l", tracker_number());
}

Object* name_module(Object* /*self*/, Object* arguments) {
  Object* module = nullptr;
  const char* name = nullptr;
  int is_frozen = 0;
  if (api()->arg_parse_tuple(arguments, "Osp", &module, &name, &is_frozen) == 0) return nullptr;
  if (Tracker* counting = tracker()) counting->name_module(module, name, is_frozen != 0);
  return python::new_none();
}

Object* mark_parameter(Object* /*self*/, Object* arguments) {
  const char* device = nullptr;
  uintptr_t address = 0;
  int64_t size = 0;
  Object* module = nullptr;
  if (api()->arg_parse_tuple(arguments, "sklO", &device, &address, &size, &module) == 0)
    return nullptr;
  if (Tracker* counting = tracker())
    counting->mark_parameter(pool_name("torch", device), address, size, module);
  return python::new_none();
}

Object* take_census(Object* /*self*/, Object* arguments) {
  const char* framework = nullptr;
  const char* device = nullptr;
  int64_t used_bytes = 0;
  int64_t reserved_bytes = 0;
  int64_t limit_bytes = 0;
  Object* list = nullptr;
  if (api()->arg_parse_tuple(arguments, "sslllO", &framework, &device, &used_bytes, &reserved_bytes,
                             &limit_bytes, &list) == 0)
    return nullptr;
  const ssize_t count = objects.list_size(list);
  if (count < 0) return nullptr;
  std::vector<Holder> holders;
  try {
    holders.reserve(static_cast<size_t>(count));
  } catch (const std::bad_alloc&) {
    return python::new_none();
  }
  for (ssize_t i = 0; i < count; ++i) {
    Object* code = nullptr;
    long offset = 0;
    const char* use = nullptr;
    const char* name = nullptr;
    int64_t bytes = 0;
    if (api()->arg_parse_tuple(objects.list_get_item(list, i), "Olssl", &code, &offset, &use, &name,
                               &bytes) == 0)
      return nullptr;
    holders.push_back({position_in(code, offset), from_name<MemoryUse>(use), name, bytes});
  }
  if (Tracker* counting = tracker()) {
    counting->take_census(pool_name(framework, device), used_bytes, reserved_bytes, limit_bytes,
                          holders);
  }
  return python::new_none();
}

Object* note_failure(Object* /*self*/, Object* arguments) {
  const char* framework = nullptr;
  const char* device = nullptr;
  int64_t size = 0;
  Object* code = nullptr;
  long offset = 0;
  if (api()->arg_parse_tuple(arguments, "sslOl", &framework, &device, &size, &code, &offset) == 0)
    return nullptr;
  if (Tracker* counting = tracker())
    counting->note_failure(pool_name(framework, device), {.size = size}, position_in(code, offset));
  return python::new_none();
}

Object* note_fatal_failure(Object* /*self*/, Object* /*arguments*/) {
  if (Tracker* counting = tracker()) counting->note_ending(true);
  return python::new_none();
}

}  // namespace

void add_native_module() {
  using python::MethodDef;
  static std::array functions = {MethodDef{"recording_number", recording_number},
                                 MethodDef{"name_module", name_module},
                                 MethodDef{"mark_parameter", mark_parameter},
                                 MethodDef{"take_census", take_census},
                                 MethodDef{"note_failure", note_failure},
                                 MethodDef{"note_fatal_failure", note_fatal_failure},
                                 MethodDef{}};
  if (python::find_object_api()) python::add_native_module("_gapscope_memory", functions.data());
}

}  // namespace gapscope::collector::memory
