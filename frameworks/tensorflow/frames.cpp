#include "base/strings.h"
#include "frameworks/tensorflow/tensorflow.h"

namespace gapscope::frameworks {
namespace {

using Weight = NativeMeaning::Weight;

/// A function's graph is optimized, and perhaps compiled, in its first call.
bool compiles(std::string_view name) {
  return starts_with_any(name, {"tensorflow::grappler::", "mlir::", "llvm::", "xla::Hlo",
                                "tensorflow::XlaCompiler", "tensorflow::GraphConstructor",
                                "tensorflow::GraphOptimizer", "tensorflow::OptimizationPass"}) ||
         contains_any(name, {"::Instantiate", "KernelAndDeviceFunc::Init", "::CompileStrict",
                             "OptimizeFunctionGraph", "RuntimeImpl::CreateItem",
                             "EagerContext::AddFunction"});
}

bool is_tensorflow_kernel(std::string_view name, std::string_view function) {
  if (contains_any(name, {"ThreadPoolTempl", "EventCount", "RunQueue", "Device::Compute"})) {
    return false;
  }
  return starts_with_any(name, {"Eigen::", "dnnl", "tensorflow::functor::", "tensorflow::Launch",
                                "tensorflow::Mkl", "tensorflow::Shard", "tsl::random::", "_mlir_",
                                "__xla_cpu_runtime", "ducc0::", "ynn", "xnn", "slinky::"}) ||
         contains_any(name, {"gemm", "_CPU_DT_", "ThreadPool::ParallelFor", "Thunk::Execute"}) ||
         name.ends_with("::Compute") ||
         (name.starts_with("std::_Function_handler") && contains(function, "void (long, long)")) ||
         function.starts_with("_ZNSt17_Function_handlerIFvllE");
}

NativeMeaning tensorflow_meaning(std::string_view name, std::string_view function) {
  if (name.empty()) return {Weight::nameless};
  if (compiles(name)) return {Weight::inclusive, Activity::compile};
  if (contains_any(name, {"::IteratorGetNext", "IteratorResource::GetNext"})) {
    return {Weight::inclusive, Activity::data_loading};
  }
  // A pipeline's own threads work ahead, and no step need be waiting for them.
  if (name.starts_with("tensorflow::data::")) return {Weight::inclusive, Activity::user_native};
  if (contains_any(name, {"PySeqToTensor", "NdarrayToTensor", "ConvertToEagerTensorUncached",
                          "TensorToPyArray", "TensorHandleToNumpy"})) {
    return {Weight::inclusive, Activity::conversion};
  }
  if (contains_any(name, {"FunctionLibraryRuntime::RunSync", "KernelAndDeviceFunc::Run",
                          "DirectSession::WaitForNotification"})) {
    return {Weight::hands_over, Activity::dispatcher};
  }
  if (is_tensorflow_kernel(name, function)) return {Weight::own, Activity::kernel};
  if (contains_any(name,
                   {"Allocator", "::allocate_", "AlignedMalloc", "AlignedFree", "Buffer::~"})) {
    return {Weight::own, Activity::allocator};
  }
  if (contains_any(name, {"Tape", "RecordGradient", "PyVSpace"})) {
    return {Weight::own, Activity::autograd};
  }
  if (starts_with_any(name, {"stream_executor::"})) return {Weight::own, Activity::launch};
  if (starts_with_any(name, {"pybind11", "TFE_Py", "EagerTensor", "tensorflow::swig::", "Py"})) {
    return {Weight::own, Activity::bindings};
  }
  if (starts_with_any(name, {"tensorflow::OpKernelContext", "tensorflow::BCast"})) {
    return {Weight::own, Activity::operator_setup};
  }
  // Tensors, shapes and strings work for their caller, which may be a kernel.
  if (starts_with_any(name, {"tensorflow::Tensor::", "tensorflow::TensorShape"})) return {};
  return starts_with_any(name, {"tensorflow::", "TFE_", "TF_", "xla::", "Eigen::"})
             ? NativeMeaning{Weight::own, Activity::dispatcher}
             : NativeMeaning{};
}

}  // namespace

std::optional<NativeMeaning> Tensorflow::meaning_of(const NativeFunction& function) const {
  if (!contains_any(function.path, {"/libtensorflow", "-packages/tensorflow/"})) return {};
  return is_heap_function(function.name) ? NativeMeaning{Weight::heap}
                                         : tensorflow_meaning(function.name, function.signature);
}

void Tensorflow::describe_frame(const PythonFrame& frame, const PythonContext& /*caller*/,
                                PythonContext& context) const {
  if (contains(frame.file, "tensorflow/python/data/ops/") &&
      contains_any(frame.function, {"next", "__iter__"})) {
    context.enclose(frame, Activity::data_loading);
  }
  if (frame.owner == Owner::framework && contains(frame.file, "/tensorflow/"))
    context.foreign = Activity::framework_python;
}

}  // namespace gapscope::frameworks
