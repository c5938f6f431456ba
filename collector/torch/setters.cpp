#include "collector/torch/setters.h"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "collector/core/session.h"
#include "collector/python/call_hooks.h"
#include "collector/python/frames.h"
#include "collector/python/objects.h"
#include "collector/python/scripts.h"
#include "collector/torch/compiled_code.h"

namespace gapscope::collector::torch {
namespace {

using python::api;
using python::Object;
using python::objects;

/// What tells a setter's calls apart: its first flag, or the operators whose precision it sets.
constexpr auto kChoices =
    std::to_array<std::string_view>({"", "on", "off", "matmul", "conv", "rnn"});
constexpr size_t kOn = 1;
constexpr size_t kOff = 2;

struct SetterCalls {
  long count = 0;
  long order = 0;  // of the latest, among the calls of all setters
  python::CodePoint first;
  python::CodePoint latest;
};

struct Setter {
  Object* function = nullptr;
  python::VectorCall hosts = nullptr;
  size_t choice = 0;  // the latest
  std::array<SetterCalls, kChoices.size()> calls;
};

// All guarded by the GIL.
std::array<Setter, 16> setters;
long setter_calls = 0;

Setter* setter_of(Object* function) {
  auto* const found = std::ranges::find(setters, function, &Setter::function);
  return found != setters.end() ? found : nullptr;
}

size_t choice_of(std::span<Object* const> values) {
  for (Object* value : values) {
    if (python::type_of(value) == python::type_of(objects.false_object))
      return value == objects.false_object ? kOff : kOn;
  }
  if (values.size() != 3 || python::type_of(values[1]) != api()->unicode_type) return 0;
  return static_cast<size_t>(std::ranges::find(kChoices, python::text_of(values[1])) -
                             kChoices.begin()) %
         kChoices.size();
}

void keep_point(python::CodePoint& kept, python::CodePoint point) {
  python::replace_reference(kept.code, point.code);
  kept.bytecode_offset = point.bytecode_offset;
}

[[gnu::noinline]] void note_setting(Setter& setter, std::span<Object* const> values) {
  const size_t choice = choice_of(values);
  // A nested `with` sets what is set already.
  if (std::exchange(setter.choice, choice) == choice && (choice == kOn || choice == kOff)) return;
  Thread* thread = compile_depth == 0 && is_recording() ? this_thread() : nullptr;
  const python::CodePoint point =
      thread != nullptr ? python::user_code_point(*thread) : python::CodePoint{};
  if (point.code == nullptr) return;
  SetterCalls& calls = setter.calls[choice];
  if (calls.count++ == 0) keep_point(calls.first, point);
  keep_point(calls.latest, point);
  calls.order = ++setter_calls;
}

}  // namespace

/// As those of passes.cpp, it is exported and holds nothing with a destructor.
extern "C" [[gnu::visibility("default")]] Object* gapscope_calling_setter(Object* function,
                                                                          Object* const* values,
                                                                          size_t count_and_flag,
                                                                          Object* keyword_names) {
  Setter& setter = *setter_of(function);
  Object* result = setter.hosts(function, values, count_and_flag, keyword_names);
  if (result != nullptr) note_setting(setter, {values, python::positional_count(count_and_flag)});
  return result;
}

namespace {

Object* watch_setter(Object* /*self*/, Object* arguments) {
  Object* function = nullptr;
  if (api()->arg_parse_tuple(arguments, "O", &function) == 0) return nullptr;
  if (setter_of(function) != nullptr) return python::new_none();
  Setter* setter = setter_of(nullptr);
  if (setter == nullptr ||
      !(python::hook_function(function, gapscope_calling_setter, setter->hosts) ||
        python::hook_native_function(function, gapscope_calling_setter, setter->hosts)))
    return python::raise_error("a setter is not as expected");
  python::replace_reference(setter->function, function);
  return python::new_none();
}

Object* calls_of_setter(Object* /*self*/, Object* arguments) {
  Object* function = nullptr;
  const char* name = nullptr;
  if (api()->arg_parse_tuple(arguments, "Os", &function, &name) == 0) return nullptr;
  const Setter* setter = setter_of(function);
  const auto choice = static_cast<size_t>(std::ranges::find(kChoices, name) - kChoices.begin());
  if (setter == nullptr || choice == kChoices.size() || setter->calls[choice].count == 0)
    return python::new_none();
  // A copy, as making the result may run a finalizer, which may call the setter.
  const SetterCalls calls = setter->calls[choice];
  api()->inc_ref(calls.latest.code);
  return objects.py_build_value("(ll(Ol)(Nl))", calls.order, calls.count, calls.first.code,
                                calls.first.bytecode_offset, calls.latest.code,
                                calls.latest.bytecode_offset);
}

}  // namespace

void add_setters_module() {
  static std::array functions = {python::MethodDef{"watch", watch_setter},
                                 python::MethodDef{"calls_of", calls_of_setter},
                                 python::MethodDef{}};
  if (python::find_object_api()) python::add_native_module("_gapscope_setters", functions.data());
}

}  // namespace gapscope::collector::torch
