#include "frameworks/frameworks.h"

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "frameworks/devices/runtimes.h"
#include "frameworks/jax/jax.h"
#include "frameworks/julia/julia.h"
#include "frameworks/pytorch/pytorch.h"
#include "frameworks/tensorflow/tensorflow.h"
#include "trace/model/marks.h"

namespace gapscope::frameworks {
namespace {

template <typename Kind>
const Framework* the() {
  static const Kind instance;
  return &instance;
}

bool is_pythons_wait(std::string_view call) {
  return starts_with_any(
      call, {"<built-in function sleep>", "$time sleep", "<built-in function select>",
             "<built-in method acquire of _thread.", "<built-in method poll of select."});
}

std::string_view text_in(std::span<const Advice> table, FindingKind kind, Situation situation) {
  for (const Advice& row : table) {
    if (row.kind == kind && row.situation == situation) return row.text;
  }
  return {};
}

}  // namespace

std::span<const Framework* const> all_frameworks() {
  static const std::array table = {
      the<Pytorch>(),
      the<Jax>(),
      the<Tensorflow>(),
      the<Julia>(),
  };
  return table;
}

const Framework& unknown_framework() { return *the<Framework>(); }

const Framework& framework_of(const Trace& trace) {
  const Framework* surest = &unknown_framework();
  Confidence confidence = Confidence::none;
  const Framework* most_named = nullptr;
  Signs of_most_named;
  for (const Framework* framework : all_frameworks()) {
    const Signs signs = framework->signs_in(trace);
    if (signs.by_frames > confidence) {
      surest = framework;
      confidence = signs.by_frames;
    }
    if (signs.names > 0 && signs.names >= of_most_named.names) {
      most_named = framework;
      of_most_named = signs;
    }
  }
  return most_named != nullptr && of_most_named.by_names > confidence ? *most_named : *surest;
}

std::string_view advice_of(const Framework& framework, FindingKind kind, Situation situation) {
  return text_in(framework.advice(), kind, situation);
}

std::string_view remedy_of(const Framework& framework, FindingKind kind, Situation situation) {
  // The collector is Python's, unless the framework has advice on one of its own.
  if (kind == FindingKind::gc_pauses && advice_of(framework, kind, situation).empty())
    return "gc.freeze()";
  return text_in(framework.remedies(), kind, situation);
}

std::string_view memory_advice(std::string_view framework, MemoryFindingKind kind) {
  for (const Framework* each : all_frameworks()) {
    for (const MemoryAdvice& row : each->memory_advice(framework)) {
      if (row.kind == kind) return row.text;
    }
  }
  if (kind == MemoryFindingKind::outside_tensors) {
    return "Look for NumPy arrays and Python objects that are kept, as in a list, a cache or a "
           "log; "
           "memray or tracemalloc names their lines.";
  }
  return "Keep less of it alive at once.";
}

Role role_of(EventKind kind, std::string_view name) {
  if ((kind == EventKind::range || kind == EventKind::op) && name == kStepMarkName)
    return Role::step_mark;
  for (const Framework* framework : all_frameworks()) {
    if (const Role role = framework->role_of(kind, name); role != Role::none) return role;
  }
  return kind == EventKind::call && is_pythons_wait(name) ? Role::wait : device_role(kind, name);
}

OperatorTraits traits_of_operator(std::string_view name) {
  OperatorTraits traits;
  for (const Framework* framework : all_frameworks()) framework->describe_operator(name, traits);
  return traits;
}

PythonContext context_of(const PythonFrame& frame, const PythonContext& caller) {
  PythonContext context{
      .enclosing = caller.enclosing,
      .in_worker = caller.in_worker,
      .in_numpy = frame.owner == Owner::library && contains(frame.file, "/numpy/")};
  if (frame.owner == Owner::standard_library) {
    context.foreign = caller.foreign;
    context.walk = caller.walk;
  }
  if (context.enclosing == Activity::unknown && frame.file.starts_with("<frozen importlib") &&
      contains(frame.function, "_find_and_load")) {
    context.enclosing = Activity::importing;
  }
  // A program that an import runs, as under pytest or a launcher script, is not being imported.
  if (context.enclosing == Activity::importing && frame.owner == Owner::user)
    context.enclosing = Activity::unknown;
  for (const Framework* framework : all_frameworks())
    framework->describe_frame(frame, caller, context);
  return context;
}

std::optional<ProductCost> product_cost_of(std::string_view name,
                                           std::span<const TensorShape> inputs,
                                           std::span<const TensorShape> outputs) {
  for (const Framework* framework : all_frameworks()) {
    if (auto cost = framework->product_cost(name, inputs, outputs)) return cost;
  }
  return {};
}

std::string optimizer_of(std::string_view step) {
  for (const Framework* framework : all_frameworks()) {
    if (std::string name = framework->optimizer_of(step); !name.empty()) return name;
  }
  return "";
}

const Framework* owner_of_loader(std::string_view request, bool has_worker_processes) {
  for (const Framework* framework : all_frameworks()) {
    if (framework->owns_loader(request, has_worker_processes)) return framework;
  }
  return nullptr;
}

std::optional<bool> loader_has_workers(std::string_view request) {
  for (const Framework* framework : all_frameworks()) {
    if (const std::optional<bool> has = framework->loader_has_workers(request)) return has;
  }
  return {};
}

bool is_recompile_limit(std::string_view reason) {
  return std::ranges::any_of(all_frameworks(), [&](const Framework* framework) {
    const std::string_view words = framework->compiler().recompile_limit_reason;
    return !words.empty() && contains(reason, words);
  });
}

bool is_compile_worker(std::string_view command) {
  return std::ranges::any_of(all_frameworks(), [&](const Framework* framework) {
    return framework->is_compile_worker(command);
  });
}

}  // namespace gapscope::frameworks
