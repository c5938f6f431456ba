#include "collector/torch/passes.h"

#include <array>
#include <span>
#include <utility>

#include "collector/core/monitor.h"
#include "collector/core/safe_read.h"
#include "collector/core/scopes.h"
#include "collector/core/session.h"
#include "collector/core/symbols.h"
#include "collector/python/call_hooks.h"
#include "collector/python/frames.h"
#include "collector/python/interruptions.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"
#include "collector/torch/allocations.h"
#include "collector/torch/arguments.h"
#include "collector/torch/compiled_code.h"
#include "collector/torch/looks.h"
#include "collector/torch/module_names.h"
#include "collector/torch/probe.h"
#include "trace/model/marks.h"
#include "trace/spool/host.h"

namespace gapscope::collector::torch {
namespace {

using python::api;
using python::Object;
using python::objects;
using python::Reference;

/// Between windows, one outermost call in this many has its inner modules recorded.
constexpr uint32_t kDetailedStride = 61;
constexpr uint32_t kFirstDetailedPasses = 32;
constexpr size_t kMostTensors = 4;

// All guarded by the GIL.
python::VectorCall hosts_module_call = nullptr;
python::VectorCall hosts_setattr = nullptr;
python::VectorCall hosts_step = nullptr;
python::KeywordCall hosts_backward = nullptr;
bool (*has_gradients_on)() = nullptr;
int (*backward_pass_number)() = nullptr;  // -1 outside one
Object* module_type = nullptr;
Object* tensor_type = nullptr;
Object* disable_modes = nullptr;
Object* training_key = nullptr;
/// Where a Python tensor points to its TensorImpl: 0 until it is looked for, 1 if it was not found.
size_t tensor_offset = 0;
constinit ScopeLimiter pass_limiter;
uint32_t passes_seen = 0;

enum class Nesting : uint8_t { outside, in_plain_pass, in_detailed_pass };
[[gnu::tls_model("initial-exec")]] thread_local Nesting nesting = Nesting::outside;
/// Settings are read at the first call inside a pass, since `forward` may be what sets them.
[[gnu::tls_model("initial-exec")]] thread_local bool wants_settings = false;

void learn_tensor_offset(std::span<Object* const> values) {
  for (Object* value : values) {
    if (tensor_offset != 0) return;
    if (python::type_of(value) != tensor_type) continue;
    tensor_offset = 1;
    // The program's function modes would see the question.
    const Reference guard(objects.object_call_no_args(disable_modes));
    if (!guard || !Reference(api()->object_call_method(guard.get(), "__enter__", nullptr))) return;
    const Reference address(api()->object_get_attr_string(value, "_cdata"));
    const Reference left(api()->object_call_method(guard.get(), "__exit__", nullptr));
    for (const size_t offset : {size_t{16}, size_t{24}}) {
      if (address &&
          direct_read<long>(address_of(value) + offset) == api()->long_as_long(address.get()))
        tensor_offset = offset;
    }
  }
}

/// Of plain tensors only: a subclass may keep its sizes elsewhere.
std::string_view shapes_of(std::span<Object* const> values) {
  static std::array<std::byte, kMaxArgumentBytes> words;
  const Layout* layout = tensor_layout();
  if (layout == nullptr || tensor_offset <= 1) return {};
  std::array<Value, kMostTensors> tensors{};
  size_t count = 0;
  for (Object* value : values) {
    if (count < tensors.size() && python::type_of(value) == tensor_type)
      tensors[count++] = {direct_read<uintptr_t>(address_of(value) + tensor_offset),
                          layout->tensor_tag};
  }
  if (count == 0) return {};
  const std::byte* end = put_arguments(*layout, std::span(tensors).first(count), words.data());
  return {reinterpret_cast<const char*>(words.data()), static_cast<size_t>(end - words.data())};
}

/// By its dictionary, since looking the attribute up could run the program's code.
bool is_in_evaluation_mode(Object* module) {
  const Reference members(objects.object_generic_get_dict(module, nullptr));
  return members && objects.dict_get_item(members.get(), training_key) == objects.false_object;
}

/// Returns the start, or 0 if the pass is not to be recorded.
[[gnu::noinline]] int64_t begin_pass(Object* module) {
  nesting = Nesting::in_plain_pass;
  using enum AllocationContext::Pass;
  allocation_context.pass = !has_gradients_on()             ? inference
                            : is_in_evaluation_mode(module) ? evaluation
                                                            : training;
  Thread* thread = recording_thread();
  const int64_t start_ns = thread != nullptr ? spool::now_ns() : 0;
  // Beside a GPU, what a checkpoint computes again runs on the autograd engine's thread.
  if (backward_pass_number != nullptr && backward_pass_number() != -1) return 0;
  if (thread == nullptr || !pass_limiter.admits(*thread, start_ns)) return 0;
  // Before the modules inside it are asked about.
  name_of_module(module, true);
  ++passes_seen;
  wants_settings = is_pass_to_look_at();
  look_before_pass(module, wants_settings);
  if (wants_settings || window_is_open.load(std::memory_order_relaxed) ||
      passes_seen <= kFirstDetailedPasses || passes_seen % kDetailedStride == 0)
    nesting = Nesting::in_detailed_pass;
  return start_ns;
}

[[gnu::noinline]] void end_pass(std::span<Object* const> values, int64_t start_ns) {
  Object* module = values.front();
  const bool evaluates = is_in_evaluation_mode(module);
  learn_tensor_offset(values);
  const std::string_view name = name_of_module(module, true);
  Thread* thread = recording_thread();
  if (thread == nullptr || name.empty()) return;
  const int64_t in_evaluation_mode =
      has_gradients_on() ? kEvaluatesWithGradients : kInEvaluationMode;
  record_scope(
      *thread,
      {.time_ns = start_ns,
       .correlation = evaluates ? in_evaluation_mode : 0,
       .user_position = python::user_position(*thread),
       .role = evaluates || !has_gradients_on() ? Role::inference_pass : Role::training_pass},
      name, shapes_of(values));
  if (std::exchange(wants_settings, false)) look_at_pass();
}

[[gnu::noinline]] void end_inner_module(Object* module, int64_t start_ns) {
  const std::string_view name = name_of_module(module, false);
  if (Thread* thread = name.empty() ? nullptr : recording_thread())
    record_scope(*thread, {.time_ns = start_ns, .role = Role::module}, name);
}

[[gnu::noinline]] spool::CodePosition begin_backward() {
  Thread* thread = is_recording() ? this_thread() : nullptr;
  const auto position = thread != nullptr ? python::user_position(*thread) : spool::CodePosition{};
  note_start_of_backward(position);
  return position;
}

[[gnu::noinline]] void end_backward(Object* arguments, Object* keywords, int64_t start_ns,
                                    spool::CodePosition position) {
  const bool only_returns =
      keywords != nullptr &&
      api()->dict_get_item_string(keywords, "accumulate_grad") == objects.false_object;
  if (Thread* thread = recording_thread()) {
    record_scope(*thread,
                 {.time_ns = start_ns,
                  .correlation = only_returns ? kReturnsGradients : 0,
                  .user_position = position,
                  .role = Role::backward},
                 "backward");
  }
  look_at_backward(arguments);
}

[[gnu::noinline]] void end_step(Object* optimizer, int64_t start_ns) {
  // Its address tells it from others of its class; the low bits are enough for that.
  const auto identity = static_cast<int64_t>(address_of(optimizer) >> 4U & 0xfffffffU);
  if (Thread* thread = recording_thread()) {
    record_scope(*thread,
                 {.time_ns = start_ns, .correlation = identity, .role = Role::optimizer_step},
                 "optimizer");
  }
}

}  // namespace

// By their prefix the recorder knows that time under these is the host's. They hold nothing with a
// destructor: at exit, Python ends its daemon threads by unwinding them with another C++ runtime.

extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_module(Object* function,
                                                                          Object* const* values,
                                                                          size_t count_and_flag,
                                                                          Object* keyword_names) {
  const Nesting outer = nesting;
  const size_t count = python::positional_count(count_and_flag);
  if (count == 0) return hosts_module_call(function, values, count_and_flag, keyword_names);
  const AllocationContext outer_context = allocation_context;
  allocation_context.module = values[0];
  if (outer == Nesting::in_plain_pass) {
    Object* result = hosts_module_call(function, values, count_and_flag, keyword_names);
    allocation_context = outer_context;
    return result;
  }
  const int64_t start_ns = outer == Nesting::outside ? begin_pass(values[0]) : spool::now_ns();
  const ssize_t keywords = keyword_names != nullptr ? objects.tuple_size(keyword_names) : 0;
  const std::span all(values, count + static_cast<size_t>(keywords));
  if (outer != Nesting::outside && compile_depth == 0 && std::exchange(wants_settings, false))
    look_at_pass();
  if (start_ns != 0) look_at_call(all, keyword_names, start_ns);
  Object* result = hosts_module_call(function, values, count_and_flag, keyword_names);
  nesting = outer;
  allocation_context = outer_context;
  if (start_ns == 0 || result == nullptr) return result;
  if (outer == Nesting::outside) {
    end_pass(all, start_ns);
  } else if (compile_depth == 0) {
    end_inner_module(values[0], start_ns);
  }
  return python::unless_interrupted(result);
}

extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_setattr(Object* function,
                                                                           Object* const* values,
                                                                           size_t count_and_flag,
                                                                           Object* keyword_names) {
  if (python::positional_count(count_and_flag) == 3 && compile_depth == 0) {
    if (objects.type_is_subtype(python::type_of(values[2]), module_type) != 0)
      note_owner(values[0]);
    look_at_attribute(values[0], values[1], values[2]);
  }
  return hosts_setattr(function, values, count_and_flag, keyword_names);
}

extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_step(Object* function,
                                                                        Object* const* values,
                                                                        size_t count_and_flag,
                                                                        Object* keyword_names) {
  const int64_t start_ns = spool::now_ns();
  const bool was_in_optimizer = std::exchange(allocation_context.in_optimizer, true);
  Object* result = hosts_step(function, values, count_and_flag, keyword_names);
  allocation_context.in_optimizer = was_in_optimizer;
  if (python::positional_count(count_and_flag) == 0) return result;
  end_step(values[0], start_ns);
  if (result != nullptr) look_at_step(values[0]);
  return result;
}

extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_backward(Object* engine,
                                                                            Object* arguments,
                                                                            Object* keywords) {
  // What is computed again for a checkpoint is a part of this pass.
  const Nesting outer = nesting;
  nesting = Nesting::in_plain_pass;
  const auto position = outer == Nesting::outside ? begin_backward() : spool::CodePosition{};
  const int64_t start_ns = spool::now_ns();
  Object* result = hosts_backward(engine, arguments, keywords);
  nesting = outer;
  if (outer == Nesting::outside && result != nullptr)
    end_backward(arguments, keywords, start_ns, position);
  return result;
}

namespace {

Object* watch_modules(Object* /*self*/, Object* arguments) {
  ModuleNamer namer;
  std::array<Object*, 5> given{};
  if (api()->arg_parse_tuple(arguments, "OOOOOOOO", &given[0], &given[1], &given[2], &given[3],
                             &namer.name_of, &namer.owners, &namer.set_eval_frame, &given[4]) == 0)
    return nullptr;
  const auto [module, tensor, call, set_attribute, disable] = given;
  void* library = loaded_library();
  if (library == nullptr ||
      !find_symbol(library, "_ZN3c108GradMode10is_enabledEv", has_gradients_on))
    return python::raise_error("the gradient mode cannot be read");
  find_symbol(library, "_ZN5torch8autograd25get_current_graph_task_idEv", backward_pass_number);
  python::replace_reference(module_type, module);
  python::replace_reference(tensor_type, tensor);
  python::replace_reference(disable_modes, disable);
  training_key = objects.unicode_intern_from_string("training");
  if (training_key == nullptr) return nullptr;
  name_modules_with(namer);
  return python::hook_function(set_attribute, gapscope_calling_setattr, hosts_setattr) &&
                 python::hook_function(call, gapscope_calling_module, hosts_module_call)
             ? python::new_none()
             : python::raise_error("nn.Module is not as expected");
}

Object* watch_backward(Object* /*self*/, Object* arguments) {
  Object* method = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &method) == 0) return nullptr;
  return python::hook_native_method(method, gapscope_calling_backward, hosts_backward)
             ? python::new_none()
             : python::raise_error("the autograd engine is not as expected");
}

Object* watch_step(Object* /*self*/, Object* arguments) {
  Object* function = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &function) == 0) return nullptr;
  python::hook_function(function, gapscope_calling_step, hosts_step);
  return python::new_none();
}

}  // namespace

void add_passes_module() {
  static std::array functions = {python::MethodDef{"watch_modules", watch_modules},
                                 python::MethodDef{"watch_backward", watch_backward},
                                 python::MethodDef{"watch_step", watch_step}, python::MethodDef{}};
  if (python::find_object_api()) python::add_native_module("_gapscope_passes", functions.data());
}

}  // namespace gapscope::collector::torch
