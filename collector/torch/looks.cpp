#include "collector/torch/looks.h"

#include <unistd.h>

#include <array>
#include <utility>

#include "collector/core/hashing.h"
#include "collector/core/monitor.h"
#include "collector/core/own_tid.h"
#include "collector/core/session.h"
#include "collector/python/call_hooks.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"
#include "collector/torch/compiled_code.h"
#include "trace/spool/host.h"

namespace gapscope::collector::torch {
namespace {

using python::api;
using python::Object;
using python::objects;
using python::Reference;

constexpr int64_t kOperatorsAtFirstLook = 16;

/// Each of the first few times, and then ever more rarely.
class ThinningCount {
 public:
  bool is_due() {
    constexpr int64_t kFirst = 8;
    if (++count_ < next_) return false;
    next_ = count_ + 1 + (count_ < kFirst ? 0 : count_ / 2);
    return true;
  }
  [[nodiscard]] int64_t count() const { return count_; }

 private:
  int64_t count_ = 0;
  int64_t next_ = 0;
};

struct Schedule {
  ThinningCount passes;
  ThinningCount new_models;
  std::array<const Object*, 64> models{};
  ThinningCount backward_passes;
  ThinningCount steps;
  int64_t call_ns = 0;
  int64_t batch_ns = 0;
};

// All guarded by the GIL.
Schedule schedule;
long recordings = 0;
Object* switch_dynamo = nullptr;
Object* settings_listener = nullptr;
Object* pass_listener = nullptr;
Object* backward_listener = nullptr;
Object* step_listener = nullptr;
Object* embedding_listener = nullptr;
Object* call_listener = nullptr;
Object* batch_listener = nullptr;
Object* embedding_type = nullptr;
Object* mask_keywords = nullptr;  // a dictionary
Object* padding_key = nullptr;
Object* sparse_key = nullptr;
python::VectorCall hosts_next_batch = nullptr;

/// Calls the listener out of Dynamo's sight, and takes over `arguments`. Returns when it wants to
/// be called next. Only pointers are held, as another thread may take the GIL for good.
int64_t tell(Object* listener, Object* arguments) {
  const int64_t start_ns = spool::now_ns();
  Object* compiler = arguments != nullptr
                         ? objects.object_call_function(switch_dynamo, "(O)", api()->none)
                         : nullptr;
  Object* result =
      compiler != nullptr ? objects.object_call(listener, arguments, nullptr) : nullptr;
  const Reference wait(result);
  const Reference restored(
      compiler != nullptr ? objects.object_call_function(switch_dynamo, "(N)", compiler) : nullptr);
  api()->dec_ref(arguments);
  python::raise_interruption_soon();
  const int64_t end_ns = spool::now_ns();
  if (Thread* thread = this_thread()) thread->cost.add_timed_event(end_ns - start_ns);
  if (!wait) return end_ns;
  return wait.get() == api()->none ? INT64_MAX : end_ns + api()->long_as_long(wait.get());
}

void look_at_settings(const char* occasion) {
  if (settings_listener != nullptr && recording_thread() != nullptr)
    tell(settings_listener, objects.py_build_value("(sl)", occasion, recordings));
}

bool has_mask(Object* keyword_names) {
  for (ssize_t i = keyword_names != nullptr ? objects.tuple_size(keyword_names) : 0; i-- > 0;) {
    Object* name = api()->tuple_get_item(keyword_names, i);
    if (python::type_of(name) == api()->unicode_type &&
        objects.dict_get_item(mask_keywords, name) != nullptr)
      return true;
  }
  return false;
}

bool has_padding_index(Object* module) {
  if (objects.type_is_subtype(python::type_of(module), embedding_type) == 0) return false;
  const Reference members(objects.object_generic_get_dict(module, nullptr));
  Object* index = members ? objects.dict_get_item(members.get(), padding_key) : nullptr;
  return index != nullptr && index != api()->none;
}

[[gnu::noinline]] void look_at_batch(Object* iterator, Object* batch) {
  if (spool::now_ns() >= schedule.batch_ns && recording_thread() != nullptr)
    schedule.batch_ns = tell(batch_listener, objects.py_build_value("(OO)", iterator, batch));
}

}  // namespace

/// As those of passes.cpp, it is exported and holds nothing with a destructor.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_loader(Object* function,
                                                                          Object* const* values,
                                                                          size_t count_and_flag,
                                                                          Object* keyword_names) {
  Object* batch = hosts_next_batch(function, values, count_and_flag, keyword_names);
  if (batch != nullptr && python::positional_count(count_and_flag) == 1)
    look_at_batch(values[0], batch);
  return batch;
}

namespace {

Object* keep_listener(Object*& slot, Object* listener) {
  if (switch_dynamo == nullptr) return python::raise_error("Dynamo's switch was not found");
  python::replace_reference(slot, listener);
  return python::new_none();
}

Object* hide_with(Object* /*self*/, Object* arguments) {
  Object* function = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &function) == 0) return nullptr;
  padding_key = objects.unicode_intern_from_string("padding_idx");
  sparse_key = objects.unicode_intern_from_string("sparse");
  if (padding_key == nullptr || sparse_key == nullptr) return nullptr;
  python::replace_reference(switch_dynamo, function);
  return python::new_none();
}

template <Object** kSlot>
Object* listen_with(Object* /*self*/, Object* arguments) {
  Object* listener = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &listener) == 0) return nullptr;
  if (kSlot == &settings_listener) operators_at_next_look.store(kOperatorsAtFirstLook);
  return keep_listener(*kSlot, listener);
}

Object* listen_to_calls(Object* /*self*/, Object* arguments) {
  std::array<Object*, 3> given{};
  if (api()->arg_parse_tuple(arguments, "OOO", &given[0], &given[1], &given[2]) == 0)
    return nullptr;
  const auto [keywords, embedding, listener] = given;
  python::replace_reference(mask_keywords, keywords);
  python::replace_reference(embedding_type, embedding);
  return keep_listener(call_listener, listener);
}

Object* listen_to_batches(Object* /*self*/, Object* arguments) {
  Object* next = nullptr;
  Object* listener = nullptr;
  if (api()->arg_parse_tuple(arguments, "OO", &next, &listener) == 0) return nullptr;
  const Reference kept(keep_listener(batch_listener, listener));
  return kept && python::hook_function(next, gapscope_calling_loader, hosts_next_batch)
             ? python::new_none()
             : python::raise_error("a DataLoader's iterator is not as expected");
}

}  // namespace

void add_looks_module() {
  using python::MethodDef;
  static std::array functions = {MethodDef{"hide_with", hide_with},
                                 MethodDef{"on_settings", listen_with<&settings_listener>},
                                 MethodDef{"on_passes", listen_with<&pass_listener>},
                                 MethodDef{"on_backward", listen_with<&backward_listener>},
                                 MethodDef{"on_steps", listen_with<&step_listener>},
                                 MethodDef{"on_sparse", listen_with<&embedding_listener>},
                                 MethodDef{"on_calls", listen_to_calls},
                                 MethodDef{"on_batches", listen_to_batches},
                                 MethodDef{}};
  if (python::find_object_api()) python::add_native_module("_gapscope_looks", functions.data());
}

Thread* recording_thread() {
  return compile_depth == 0 && is_recording() &&
                 !recording_is_paused.load(std::memory_order_relaxed)
             ? this_thread()
             : nullptr;
}

void start_looks_anew() {
  ++recordings;
  schedule = {};
  if (settings_listener != nullptr) operators_at_next_look.store(kOperatorsAtFirstLook);
}

bool is_pass_to_look_at() { return schedule.passes.is_due(); }

void look_at_pass() {
  operators_at_next_look.store(INT64_MAX, std::memory_order_relaxed);
  look_at_settings("module");
}

void look_before_pass(const Object* model, bool is_due) {
  // Some programs make a module anew in every step.
  const Object*& known =
      schedule.models[hash_combine(0, address_of(model)) % schedule.models.size()];
  is_due = (std::exchange(known, model) != model && schedule.new_models.is_due()) || is_due;
  if (is_due && pass_listener != nullptr) tell(pass_listener, objects.tuple_new(0));
}

void look_at_backward(Object* arguments) {
  if (recording_thread() == nullptr || !schedule.backward_passes.is_due()) return;
  look_at_settings("backward");
  if (backward_listener != nullptr && objects.tuple_size(arguments) > 0) {
    tell(backward_listener, objects.py_build_value("(Ol)", api()->tuple_get_item(arguments, 0),
                                                   schedule.backward_passes.count()));
  }
}

void look_at_step(Object* optimizer) {
  if (step_listener != nullptr && recording_thread() != nullptr && schedule.steps.is_due())
    tell(step_listener, objects.py_build_value("(Ol)", optimizer, schedule.steps.count()));
}

void look_at_call(std::span<Object* const> values, Object* keyword_names, int64_t now_ns) {
  if (now_ns < schedule.call_ns || call_listener == nullptr ||
      !(has_mask(keyword_names) || has_padding_index(values.front())) ||
      recording_thread() == nullptr)
    return;
  schedule.call_ns = tell(
      call_listener, objects.py_build_value("(NOl)", python::tuple_of(values),
                                            keyword_names != nullptr ? keyword_names : api()->none,
                                            schedule.passes.count()));
}

void look_at_attribute(Object* module, Object* name, Object* value) {
  if (name == sparse_key && embedding_listener != nullptr && recording_thread() != nullptr)
    tell(embedding_listener, objects.py_build_value("(OO)", module, value));
}

void look_after_operator(int64_t operators) {
  operators_at_next_look.store(2 * operators, std::memory_order_relaxed);
  // Operators run without the GIL, and Python makes pending calls only on its main thread.
  if (own_tid() != getpid() || api()->is_initialized() == 0) return;
  const auto look = [](void* /*unused*/) {
    if (api()->is_initialized() != 0) look_at_settings("operator");
    return 0;
  };
  api()->add_pending_call(look, nullptr);
}

}  // namespace gapscope::collector::torch
