#include "base/strings.h"
#include "frameworks/jax/jax.h"

namespace gapscope::frameworks {
namespace {

using Weight = NativeMeaning::Weight;

bool is_kernel(std::string_view name) {
  if (contains_any(name, {"ThreadPool", "EventCount"})) return false;
  return starts_with_any(name, {"Eigen::", "ynn", "xnn", "slinky::", "dnnl", "ducc0::"}) ||
         (name.starts_with("xla::cpu::") &&
          contains_any(name,
                       {"Sort", "CopyThunk", "DotThunk", "MatMul", "Convolution", "Fft", "TopK"}));
}

NativeMeaning xla_meaning(std::string_view library, std::string_view name) {
  if (library.starts_with("_lapack")) return {Weight::own, Activity::kernel};
  if (name.empty()) return {Weight::own, Activity::framework_unsplit};
  if (contains(name, "TraceMeRecorder")) return {Weight::inclusive, Activity::profiler};
  // DevicePut itself also passes on arrays that are on the device already.
  if (contains_any(name, {"HandleNumpyArray", "FromHostBuffer", "LinearizeInto"})) {
    return {Weight::inclusive, Activity::conversion};
  }
  // A compiled loop is one piece of work, as it is when the executor runs it.
  if (name.starts_with("xla::cpu::WhileThunk")) return {Weight::inclusive, Activity::kernel};
  if (contains_any(name, {"BlockUntilReady", "Await", "Semaphore::", "FutexWaiter::Wait"})) {
    return {Weight::awaits, Activity::dispatcher};
  }
  if (contains_any(name, {"AsNumPyArray", "ToNumpyArray", "ToLiteral"})) {
    return {Weight::own, Activity::conversion};
  }
  if (is_kernel(name)) return {Weight::own, Activity::kernel};
  if (starts_with_any(name, {"nanobind::", "jax::", "xla::Py", "Pjit", "Py"})) {
    return {Weight::own, Activity::bindings};
  }
  if (name.starts_with("stream_executor::")) return {Weight::own, Activity::launch};
  return name.starts_with("xla::") ? NativeMeaning{Weight::own, Activity::dispatcher}
                                   : NativeMeaning{};
}

/// `jnp.array` goes through a list's items in Python, and only then dispatches.
ListWalk list_walk(std::string_view file, std::string_view function, ListWalk of_caller) {
  if (of_caller == ListWalk::in_helper) return of_caller;
  const bool is_jax_numpy = contains(file, "/jax/_src/numpy/");
  if (is_jax_numpy && function == "array") return ListWalk::in_constructor;
  if (of_caller == ListWalk::none) return of_caller;
  if (is_jax_numpy && function.starts_with('<')) return of_caller;  // a comprehension or lambda
  return contains_any(file, {"/jax/_src/tree_util.py", "/jax/_src/dtypes.py"}) ? ListWalk::in_helper
                                                                               : ListWalk::none;
}

}  // namespace

std::optional<NativeMeaning> Jax::meaning_of(const NativeFunction& function) const {
  if (!contains_any(function.path, {"/jaxlib/", "/jax_plugins/"})) return {};
  return is_heap_function(function.name) ? NativeMeaning{Weight::heap}
                                         : xla_meaning(function.library, function.name);
}

void Jax::describe_frame(const PythonFrame& frame, const PythonContext& caller,
                         PythonContext& context) const {
  if (frame.owner != Owner::framework) return;
  context.walk = list_walk(frame.file, frame.function, caller.walk);
  if (!contains(frame.file, "/jax/")) return;
  // JAX's Python uses NumPy for its own ends, above all to make arrays of what it is given.
  const bool converts =
      frame.function == "array" || frame.function == "asarray" ||
      contains_any(frame.function, {"device_put", "shard_arg", "canonicalize_ndarray"});
  context.foreign = converts || caller.foreign == Activity::conversion ? Activity::conversion
                                                                       : Activity::framework_python;
}

}  // namespace gapscope::frameworks
