#include "recorder/native/xla_meaning.h"

#include "base/strings.h"

namespace gapscope::recorder {
namespace {

using Weight = NativeMeaning::Weight;

bool is_kernel(std::string_view name) {
  if (contains_any(name, {"ThreadPool", "EventCount"})) return false;
  return starts_with_any(name, {"Eigen::", "ynn", "xnn", "slinky::", "dnnl", "ducc0::"}) ||
         (name.starts_with("xla::cpu::") &&
          contains_any(name,
                       {"Sort", "CopyThunk", "DotThunk", "MatMul", "Convolution", "Fft", "TopK"}));
}

}  // namespace

bool is_xla_library(std::string_view path) {
  return contains_any(path, {"/jaxlib/", "/jax_plugins/"});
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

}  // namespace gapscope::recorder
