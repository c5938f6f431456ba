#include "trace/model/roles.h"

#include "base/strings.h"
#include "trace/model/kernel_names.h"

namespace gapscope::inline trace {
namespace {

Role host_role(std::string_view name) {
  if (name == kStepMarkName) return Role::step_mark;
  if (name.starts_with("ProfilerStep")) return Role::profiler_step;
  if (name.starts_with("Optimizer.step#")) return Role::optimizer_step;
  if (starts_with_any(name, {"enumerate(DataLoader)", "enumerate(DataPipe)", "IteratorGetNext"})) {
    return Role::data_loading;
  }
  if (name.starts_with("autograd::engine::evaluate_function")) return Role::backward;
  if (starts_with_any(name, {"c10d::", "_c10d_functional::", "nccl:", "gloo:", "rccl:",
                             "record_param_comms"})) {
    return Role::communication;
  }
  if (name == "aten::_to_copy") return Role::conversion;
  if (name.starts_with("Torch-Compiled Region")) return Role::compiled_call;
  if (contains(name, "cpp_fused")) return Role::fused;
  if (starts_with_any(
          name, {"Optimizer.", "TorchDynamo Cache Lookup", "DistributedDataParallel.",
                 "FullyShardedDataParallel.", "FSDP::", "Pregraph bytecode",
                 "AOTDispatcher Runtime Wrapper", "CompiledFunction", "## Call CompiledFxGraph",
                 "nccl", "cublas", "cudnn", "cub::", "thrust::"})) {
    return Role::framework;
  }
  return Role::none;
}

Role python_call_role(std::string_view name) {
  if (name.ends_with(" block_until_ready")) return Role::synchronize;
  if (starts_with_any(name,
                      {"<built-in method tensor of type", "<built-in method as_tensor of type",
                       "<built-in method asarray of type", "<built-in method from_numpy of type",
                       "<built-in method tolist of Tensor", "<built-in method numpy of Tensor"})) {
    return Role::conversion;
  }
  return starts_with_any(
             name, {"<built-in function sleep>", "$time sleep", "<built-in function select>",
                    "<built-in method acquire of _thread.", "<built-in method poll of select."})
             ? Role::wait
             : Role::none;
}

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

}  // namespace

Role role_of(EventKind kind, std::string_view name) {
  switch (kind) {
    case EventKind::range:
    case EventKind::op: return host_role(name);
    case EventKind::call: return python_call_role(name);
    case EventKind::api: return runtime_call_role(name);
    case EventKind::kernel: return kernel_class(name);
    default: return Role::none;
  }
}

}  // namespace gapscope::inline trace
