#include "frameworks/devices/runtimes.h"

#include "base/strings.h"
#include "frameworks/devices/kernel_names.h"

namespace gapscope::frameworks {
namespace {

Role runtime_call_role(std::string_view name) {
  if (contains(name, "GraphLaunch")) return Role::graph_launch;
  // A host function is queued like a kernel, but no device work answers it.
  if (contains(name, "LaunchHostFunc")) return Role::none;
  if (contains(name, "Launch")) return Role::launch;
  if (contains_any(name, {"Memcpy", "Memset"})) return Role::copy_call;
  if (contains(name, "Synchronize")) return Role::synchronize;
  if (contains(name, "StreamWaitEvent")) return Role::stream_wait;
  if (contains(name, "EventRecord")) return Role::event_record;
  if (contains_any(name, {"Alloc", "Malloc", "Free", "HostRegister"})) return Role::allocation;
  return Role::none;
}

bool is_device_library(std::string_view library) {
  return starts_with_any(
      library, {"libcuda.", "libcudart", "libcudnn", "libcublas", "libcusolver", "libcusparse",
                "libcufft", "libcurand", "libamdhip", "librocblas", "libhipblas", "libMIOpen"});
}

}  // namespace

Role device_role(EventKind kind, std::string_view name) {
  if (kind == EventKind::api) return runtime_call_role(name);
  if (kind == EventKind::kernel) return kernel_class(name);
  const bool is_on_host = kind == EventKind::range || kind == EventKind::op;
  return is_on_host && starts_with_any(name, {"nccl", "cublas", "cudnn", "cub::", "thrust::"})
             ? Role::framework
             : Role::none;
}

std::optional<NativeMeaning> device_library_meaning(std::string_view library) {
  using Weight = NativeMeaning::Weight;
  if (library.starts_with("libcupti")) return NativeMeaning{Weight::inclusive, Activity::profiler};
  if (is_device_library(library)) return NativeMeaning{Weight::own, Activity::launch};
  return {};
}

}  // namespace gapscope::frameworks
