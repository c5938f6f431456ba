#include "collector/tensorflow/probe.h"

#include <climits>

#include "collector/core/events.h"
#include "collector/core/monitor.h"
#include "collector/core/symbols.h"
#include "collector/python/frames.h"
#include "collector/python/scripts.h"
#include "collector/sampler/new_threads.h"
#include "collector/tensorflow/scripts.inc"
#include "collector/tensorflow/tensor_texts.h"
#include "trace/model/code_owner.h"
#include "trace/spool/host.h"
#include "trace/spool/xla_records.h"

namespace gapscope::collector::tensorflow {
namespace {

using python::api;
using python::MethodDef;
using python::Object;
using python::objects;

/// Which of an entry point's arguments name the operator and hold its inputs.
struct Signature {
  ssize_t name;
  ssize_t first_input;
  ssize_t inputs_end;
};
constexpr Signature kFastPath{1, 3, SSIZE_MAX};  // (context, type, name, inputs..., attributes...)
constexpr Signature kExecute{2, 3, 4};           // (context, device, type, inputs, attributes, ...)

/// A traced function goes by "__inference_step_12", or "__forward_step_12" under a tape.
std::pair<std::string_view, Role> name_and_role(std::string_view name) {
  for (const std::string_view prefix : {"__inference_", "__forward_"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    // A gradient has its forward function's number too.
    for (int numbers = name.starts_with("__backward_") ? 2 : 1; numbers > 0; --numbers) {
      name = name.substr(0, name.rfind('_'));
    }
    return {name, Role::compiled_call};
  }
  return {name, starts_with_any(name, {"IteratorGetNext", "MultiDeviceIteratorGetNext",
                                       "OptionalHasValue", "OptionalGetValue"})
                    ? Role::data_loading
                    : Role::none};
}

[[gnu::noinline]] void record(Thread& thread, Signature signature, Object* arguments,
                              Object* result, int64_t start_ns) {
  const int64_t end_ns = spool::now_ns();
  const python::SavedError saved;
  const ssize_t count = objects.tuple_size(arguments);
  if (count <= signature.name) return;
  Object* type = api()->tuple_get_item(arguments, signature.name);
  const auto [name, role] = name_and_role(python::text_of(type).substr(0, kMaxNameBytes));
  TensorTexts inputs;
  TensorTexts outputs;
  for (ssize_t at = signature.first_input; at < std::min(count, signature.inputs_end); ++at) {
    inputs.add(api()->tuple_get_item(arguments, at));
  }
  outputs.add(result);
  thread.events.append(
      spool::XlaDispatchRecord{.time_ns = start_ns,
                               .end_ns = end_ns,
                               .user_position = python::user_position(thread),
                               .role = role,
                               .leaves = inputs.count(),
                               .name_bytes = static_cast<uint32_t>(name.size()),
                               .argument_bytes = static_cast<uint32_t>(inputs.text().size()),
                               .result_bytes = static_cast<uint32_t>(outputs.text().size())},
      name, inputs.text(), outputs.text());
  thread.cost.add_timed_event(spool::now_ns() - end_ns);
}

/// The fast path refuses some calls, which then come again through the other entry point.
[[gnu::always_inline]] inline Object* execute(Signature signature, Object* hosts, Object* arguments,
                                              Object* keywords) {
  Thread* thread =
      current_spool.load(std::memory_order_relaxed) != nullptr ? this_thread() : nullptr;
  const bool records = thread != nullptr && window_is_open.load(std::memory_order_relaxed);
  const int64_t start_ns = records ? spool::now_ns() : 0;
  Object* result = objects.object_call(hosts, arguments, keywords);
  if (thread == nullptr || result == nullptr) return result;
  thread->operators.add(1);
  if (!records) return result;
  record(*thread, signature, arguments, result, start_ns);
  return python::unless_interrupted(result);
}

}  // namespace

// By this prefix the recorder knows that time under a function is the host's, not ours.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_tensorflow_fast_path(
    Object* hosts, Object* arguments, Object* keywords) {
  return execute(kFastPath, hosts, arguments, keywords);
}

extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_tensorflow(Object* hosts,
                                                                              Object* arguments,
                                                                              Object* keywords) {
  return execute(kExecute, hosts, arguments, keywords);
}

namespace {

template <Object* (*Hook)(Object*, Object*, Object*)>
Object* hooked(Object* /*self*/, Object* arguments) {
  static MethodDef definition = python::with_keywords("execute", Hook);
  Object* hosts = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &hosts) == 0) return nullptr;
  return api()->c_function_new_ex(&definition, hosts, nullptr);
}

Object* describe_tensors(Object* /*self*/, Object* arguments) {
  Object* tensor = nullptr;
  Object* variable = nullptr;
  Object* dtype_names = nullptr;
  if (api()->arg_parse_tuple(arguments, "OOO", &tensor, &variable, &dtype_names) == 0)
    return nullptr;
  return describe_tensors_with(tensor, variable, dtype_names)
             ? python::new_none()
             : python::raise_error("this Python lacks PyType_IsSubtype");
}

Object* stop_describing(Object* /*self*/, Object* /*arguments*/) {
  stop_describing_tensors();
  return python::new_none();
}

Object* sample_thread_pools(Object* /*self*/, Object* /*arguments*/) {
  void* library = loaded_library("libtensorflow_framework.so");
  const void* code = nullptr;
  if (library == nullptr || !find_symbol(library, "TF_NewStatus", code)) {
    return python::raise_error("libtensorflow_framework.so is not loaded");
  }
  sampler::watch_new_threads(sampler::ThreadOrigin::executor, code);
  return python::new_none();
}

/// The one that _gapscope_tensorflow_native.pyi describes.
void add_native_module() {
  if (!python::find_object_api()) return;
  static std::array functions = {
      MethodDef{"hooked_fast_path", hooked<gapscope_calling_tensorflow_fast_path>},
      MethodDef{"hooked_execute", hooked<gapscope_calling_tensorflow>},
      MethodDef{"describe_tensors", describe_tensors},
      MethodDef{"stop_describing", stop_describing},
      MethodDef{"sample_thread_pools", sample_thread_pools},
      MethodDef{}};
  python::add_native_module("_gapscope_tensorflow_native", functions.data());
}

}  // namespace

constinit const Probe kProbe{
    .add_python_module = add_native_module,
    .scripts = kScripts,
};

}  // namespace gapscope::collector::tensorflow
