#include "collector/torch/compiled_code.h"

#include <array>

#include "collector/core/events.h"
#include "collector/core/monitor.h"
#include "collector/core/safe_read.h"
#include "collector/core/settings.h"
#include "collector/core/threads.h"
#include "collector/python/scripts.h"

namespace gapscope::collector::torch {

using python::api;
using python::Object;

/// `self` is the tuple of the kernel and its name. It is exported so that the recorder knows it
/// even when stripped, and does not take what it calls for the profiler's own work.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_kernel(Object* self,
                                                                          Object* arguments) {
  Thread* thread = compile_depth == 0 ? this_thread() : nullptr;
  // Counted outside windows too, as steps are estimated from the count of all operators.
  if (thread != nullptr) thread->operators.add(1);
  const bool records = thread != nullptr && window_is_open.load(std::memory_order_relaxed);
  const char* name = records ? api()->unicode_as_utf8(api()->tuple_get_item(self, 1)) : nullptr;
  const uint64_t token = address_of(&name);
  if (name != nullptr) begin_event(EventKind::op, name, token);
  Object* result = api()->object_call_object(api()->tuple_get_item(self, 0), arguments);
  if (name != nullptr) end_event(token);
  return result;
}

namespace {

/// Native, so that it adds no frame for Dynamo to trace, and next to no time outside windows.
Object* timed_kernel(Object* /*self*/, Object* arguments) {
  static python::MethodDef definition{"timed_kernel", gapscope_calling_kernel};
  Object* kernel = nullptr;
  const char* name = nullptr;
  if (api()->arg_parse_tuple(arguments, "Os", &kernel, &name) == 0) return nullptr;
  return api()->c_function_new_ex(&definition, arguments, nullptr);
}

Object* add_compile_depth(Object* /*self*/, Object* arguments) {
  int change = 0;
  if (api()->arg_parse_tuple(arguments, "i", &change) == 0) return nullptr;
  compile_depth += change;
  return python::new_none();
}

/// Returns the one before, or null if there is no Dynamo.
python::Object* swap_dynamos_callback(python::Object* callback) {
  python::Object* module =
      api()->dict_get_item_string(api()->import_get_module_dict(), "torch._C._dynamo.eval_frame");
  if (module == nullptr) return nullptr;
  python::Object* before = api()->object_call_method(module, "set_eval_frame", "O", callback);
  if (before == nullptr) api()->err_clear();
  return before;
}

}  // namespace

void add_compiled_code_module() {
  static std::array functions = {python::MethodDef{"timed_kernel", timed_kernel},
                                 python::MethodDef{"add_compile_depth", add_compile_depth},
                                 python::MethodDef{}};
  python::add_native_module("_gapscope_compiled", functions.data());
}

DynamoSuspended::DynamoSuspended() : callback_(swap_dynamos_callback(python::api()->none)) {}

DynamoSuspended::~DynamoSuspended() {
  if (callback_ == nullptr) return;
  python::api()->dec_ref(swap_dynamos_callback(callback_));
  python::api()->dec_ref(callback_);
}

bool is_compile_worker() {
  std::string_view words = command_line();
  words.remove_prefix(words.find('\0') + 1);
  const std::string_view script = words.substr(0, words.find('\0'));
  return script.ends_with("torch/_inductor/compile_worker/__main__.py") ||
         script.ends_with("torch/_inductor/__autotune_main__.py");
}

}  // namespace gapscope::collector::torch
