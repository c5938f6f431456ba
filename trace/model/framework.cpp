#include "trace/model/framework.h"

#include "base/strings.h"

namespace gapscope::inline trace {

Framework framework_of(const Trace& trace) {
  size_t pytorch = 0;
  size_t jax = 0;
  for (size_t id = 1; id < trace.labels.id_limit(); ++id) {
    const std::string_view name = trace.name(static_cast<LabelId>(id));
    pytorch += name.starts_with("aten::") ? 1U : 0U;
    jax += starts_with_any(name, {"PjitFunction", "jit_", "jit("}) ? 1U : 0U;
  }
  bool has_tensorflow = false;
  bool has_julia = false;
  for (size_t id = 1; id < trace.frames.id_limit(); ++id) {
    const Frame& frame = trace.frames[static_cast<FrameId>(id)];
    const std::string_view file = trace.strings[frame.file];
    // A JAX program may well load its data with another framework, and hardly ever the reverse.
    if (frame.owner == Owner::framework && contains(file, "jax/_src/")) return Framework::jax;
    has_tensorflow |= frame.owner == Owner::framework && contains(file, "tensorflow/python/");
    has_julia |= file.ends_with(".jl");
  }
  if (pytorch > jax) return Framework::pytorch;
  if (has_tensorflow) return Framework::tensorflow;
  if (jax > 0) return Framework::jax;
  return has_julia ? Framework::julia : Framework::other;
}

double compiled_call_cost(Framework framework, bool with_gradients) {
  if (framework == Framework::jax) return 1;
  if (framework == Framework::tensorflow) return 5;
  // Guards and wrappers in Python; with gradients, an autograd function in either direction too.
  return with_gradients ? 40 : 10;
}

bool coordinates_threads(std::string_view library, std::string_view function) {
  return contains_any(library, {"/libgomp", "/libomp", "/libiomp"}) &&
         !contains(function, "invoke_microtask");
}

}  // namespace gapscope::inline trace
