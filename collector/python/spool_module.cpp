#include "collector/python/spool_module.h"

#include "collector/core/events.h"
#include "collector/core/monitor.h"
#include "collector/core/probe.h"
#include "collector/core/session.h"
#include "collector/python/code_objects.h"
#include "collector/python/frames.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"
#include "trace/spool/host.h"

namespace gapscope::collector::python {

/// `self` holds the host's function and our listener. It is exported so that the recorder does not
/// take what it calls for the profiler's own work.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_observed(Object* self,
                                                                            Object* arguments,
                                                                            Object* keywords) {
  // A thread of a native pool may have entered Python anew.
  if (Thread* thread = this_threads_slot) find_frames(*thread);
  const int64_t start_ns = spool::now_ns();
  Object* result = objects.object_call(api()->tuple_get_item(self, 0), arguments, keywords);
  if (result == nullptr) return nullptr;
  const Reference ignored(
      objects.object_call_function(api()->tuple_get_item(self, 1), "lOO", start_ns, arguments,
                                   keywords != nullptr ? keywords : api()->none));
  return unless_interrupted(result);
}

namespace {

/// Native, so that it adds no frame to the host's tracebacks.
Object* observed(Object* /*self*/, Object* arguments) {
  static MethodDef definition = with_keywords("observed", gapscope_calling_observed);
  static const bool works = find_object_api();
  Object* function = nullptr;
  Object* listener = nullptr;
  if (api()->arg_parse_tuple(arguments, "OO", &function, &listener) == 0) return nullptr;
  return works ? api()->c_function_new_ex(&definition, arguments, nullptr) : new_none();
}

Object* as_method(Object* /*self*/, Object* arguments) {
  Object* function = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &function) == 0) return nullptr;
  return objects.instance_method_new(function);
}

Object* append_event(Object* /*self*/, Object* arguments) {
  spool::EventRecord record{};
  const char* kind = nullptr;
  const char* role = nullptr;
  std::array<const char*, 4> texts{};
  if (api()->arg_parse_tuple(arguments, "sssllsssil", &kind, &role, &texts[0], &record.time_ns,
                             &record.end_ns, &texts[1], &texts[2], &texts[3], &record.line,
                             &record.bytes) == 0) {
    return nullptr;
  }
  record.kind = from_name<EventKind>(kind);
  record.role = from_name<Role>(role);
  record_event(record, texts[0], texts[1], texts[2], texts[3]);
  return new_none();
}

Object* is_users_file(Object* /*self*/, Object* arguments) {
  const char* file = nullptr;
  if (api()->arg_parse_tuple(arguments, "s", &file) == 0) return nullptr;
  return api()->bool_from_long(owner_of_file(file) == Owner::user ? 1 : 0);
}

Object* users_code_point(Object* /*self*/, Object* /*arguments*/) {
  static const bool works = find_object_api();
  Thread* thread = works ? this_thread() : nullptr;
  const CodePoint point = thread != nullptr ? user_code_point(*thread) : CodePoint{};
  return point.code != nullptr ? objects.py_build_value("(Ol)", point.code, point.bytecode_offset)
                               : new_none();
}

Object* recording(Object* /*self*/, Object* /*arguments*/) {
  return api()->bool_from_long(is_recording() ? 1 : 0);
}

Object* in_window(Object* /*self*/, Object* /*arguments*/) {
  return api()->bool_from_long(is_recording() && window_is_open.load() ? 1 : 0);
}

Object* yield_gpu(Object* /*self*/, Object* /*arguments*/) {
  call_probes(&Probe::yield_gpu);
  return new_none();
}

Object* add_warning(Object* /*self*/, Object* arguments) {
  const char* message = nullptr;
  if (api()->arg_parse_tuple(arguments, "s", &message) == 0) return nullptr;
  warn_in_every_recording(std::string_view(message).substr(0, kMaxNameBytes));
  return new_none();
}

}  // namespace

void add_spool_module() {
  static std::array functions = {MethodDef{"append_event", append_event},
                                 MethodDef{"is_users_file", is_users_file},
                                 MethodDef{"users_code_point", users_code_point},
                                 MethodDef{"is_recording", recording},
                                 MethodDef{"in_window", in_window},
                                 MethodDef{"warn", add_warning},
                                 MethodDef{"observed", observed},
                                 MethodDef{"yield_gpu", yield_gpu},
                                 MethodDef{"as_method", as_method},
                                 MethodDef{}};
  add_native_module("_gapscope_spool", functions.data());
}

}  // namespace gapscope::collector::python
