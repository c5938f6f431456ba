#include "frameworks/pytorch/pytorch.h"

#include "base/strings.h"

namespace gapscope::frameworks {
namespace {

Role host_role(std::string_view name) {
  if (name.starts_with("ProfilerStep")) return Role::profiler_step;
  if (name.starts_with("Optimizer.step#")) return Role::optimizer_step;
  if (starts_with_any(name, {"enumerate(DataLoader)", "enumerate(DataPipe)"})) {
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
                 "AOTDispatcher Runtime Wrapper", "CompiledFunction", "## Call CompiledFxGraph"})) {
    return Role::framework;
  }
  return Role::none;
}

bool converts(std::string_view python_call) {
  return starts_with_any(python_call,
                         {"<built-in method tensor of type", "<built-in method as_tensor of type",
                          "<built-in method asarray of type", "<built-in method from_numpy of type",
                          "<built-in method tolist of Tensor", "<built-in method numpy of Tensor"});
}

}  // namespace

Signs Pytorch::signs_in(const Trace& trace) const {
  return {.by_names = Confidence::strong, .names = count_names(trace, {"aten::"})};
}

Role Pytorch::role_of(EventKind kind, std::string_view name) const {
  if (kind == EventKind::call) return converts(name) ? Role::conversion : Role::none;
  return kind == EventKind::range || kind == EventKind::op ? host_role(name) : Role::none;
}

bool Pytorch::spans_collective(std::string_view name) const { return name.starts_with("gloo:"); }

bool Pytorch::is_compile_worker(std::string_view command) const {
  return contains(command, "compile_worker");
}

// A C++ program on libtorch cannot follow advice in Python.
bool Pytorch::fits_advice(const Trace& trace) const {
  if (trace.capture.source != "gapscope" || trace.samples.empty()) return true;
  return has_frame(trace, [](Owner, std::string_view file) {
    return file.ends_with(".py") || file.ends_with("/libtorch_python.so");
  });
}

Compiler Pytorch::compiler() const {
  return {.recompile_limit_reason = "limit of recompiles",  // as _gapscope_dynamo_breaks.py says
          .conditions = "Pass numbers that change as tensors, or they may recompile it.",
          .long_loop_remedy = "compile a few rounds of it, and call that in the loop",
          .random_numbers_warning = "Compiled code draws other random numbers from the same seed."};
}

}  // namespace gapscope::frameworks
