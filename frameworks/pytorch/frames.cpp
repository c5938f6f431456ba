#include <string>

#include "base/strings.h"
#include "frameworks/pytorch/pytorch.h"
#include "trace/model/code_owner.h"

namespace gapscope::frameworks {
namespace {

using Weight = NativeMeaning::Weight;

constexpr NativeMeaning own(Activity activity) { return {Weight::own, activity}; }
constexpr NativeMeaning inclusive(Activity activity) { return {Weight::inclusive, activity}; }

bool is_kernel(std::string_view name, std::string_view function) {
  return starts_with_any(name, {"mkl_", "MKL_", "vm", "vs", "vd", "cblas_", "Sleef_", "dnnl",
                                "ideep::", "fbgemm::", "xnn_", "nnp_", "pytorch_q", "pocketfft",
                                "at::vec::", "at::internal::invoke_parallel", "at::mt19937",
                                "at::CPUGeneratorImpl::random", "caffe2::Embedding"}) ||
         contains_any(name, {"gemm", "gemv", "GEMM", "::AVX2::", "::AVX512::", "::DEFAULT::"}) ||
         contains(function, "._omp_fn") || name.starts_with("copy_same_type_transpose_") ||
         starts_with_any(function,
                         {"_ZN3c1012function_refIFvPPc", "_ZNSt17_Function_handlerIFvllE"}) ||
         // TensorIterator's loops, and parallel_for's bodies.
         (starts_with_any(name, {"c10::function_ref::callback_fn", "std::_Function_handler"}) &&
          contains_any(function, {"(char**,", "void (long, long)"}));
}

/// Only code that touches elements is instantiated for their type.
bool is_made_for_element_type(std::string_view name, std::string_view function) {
  const std::string opening = std::string(name.substr(name.rfind(':') + 1)) + "<";
  const size_t at = function.find(opening);
  return at != std::string_view::npos &&
         starts_with_any(function.substr(at + opening.size()),
                         {"float", "double", "c10::BFloat16", "c10::Half", "c10::complex", "long,",
                          "int,", "unsigned char"});
}

/// Operators that only check, allocate, view or call others. The rest of at::native computes.
bool only_arranges(std::string_view name) {
  return contains_any(
             name, {"empty",     "resize",      "strided",    "view",      "reshape",  "expand",
                    "squeeze",   "select",      "slice",      "narrow",    "alias",    "detach",
                    "transpose", "permute",     "flatten",    "unbind",    "split",    "chunk",
                    "check",     "result_type", "::to",       "_to_copy",  "resolve_", "_like",
                    "zeros",     "ones",        "scalar",     "item",      "linear",   "matmul",
                    "Stub",      "_mask",       "contiguous", "clone",     "_foreach", "foreach_",
                    "_symint",   "set_",        "copy_impl",  "_out_dtype"}) &&
         !contains_any(name, {"index_select", "masked_", "kernel", "upsample", "topk", "nonzero"});
}

NativeMeaning libtorch_meaning(std::string_view name, std::string_view function) {
  if (contains_any(name, {"RecordFunction", "CallbackManager", "getStepCallbacks"})) {
    NativeMeaning meaning = inclusive(Activity::profiler);
    meaning.runs_unobserved = true;
    return meaning;
  }
  if (contains_any(name, {"callWithDispatchKeySlowPath", "CaptureKernelCall", "impl::boxToStack",
                          "impl::boxArgs"})) {
    return own(Activity::profiler);
  }
  if (contains_any(name, {"new_from_data", "recursive_store", "infer_scalar_type",
                          "utils::tensor_ctor", "tensor_from_numpy", "tensor_to_numpy",
                          "tensor_to_list", "utils::as_tensor", "legacy_tensor_ctor"})) {
    return inclusive(Activity::conversion);
  }
  if (starts_with_any(name, {"c10d::", "gloo::"})) return inclusive(Activity::communication);
  if (name == "at::native::_to_copy") return {Weight::cast, Activity::operator_setup};
  if (is_kernel(name, function)) return own(Activity::kernel);
  if (contains_any(name, {"Allocator", "alloc_cpu", "free_cpu", "StorageImpl", "make_storage_impl",
                          "detail::empty_", "TensorImpl::~", "TensorImpl::TensorImpl",
                          "release_resources"}) ||
      is_heap_function(name)) {
    return own(Activity::allocator);
  }
  if (contains(name, "for_each") && contains(name, "at::")) {
    return {Weight::kernel_host, Activity::operator_setup};
  }
  if (name.starts_with("at::native::") &&
      (!only_arranges(name) || is_made_for_element_type(name, function))) {
    return own(Activity::kernel);
  }
  if (starts_with_any(name, {"caffe2::serialize::", "mz_", "crc32"})) return own(Activity::io);
  if (starts_with_any(name, {"at::_ops::", "c10::Dispatcher", "c10::KernelFunction",
                             "c10::impl::wrap_kernel", "c10::impl::make_boxed", "c10::impl::Boxed",
                             "c10::impl::Operator", "c10::impl::tls_", "c10::Dispatch",
                             "at::wrapper_", "at::redispatch", "torch::dynamo::"})) {
    return own(Activity::dispatcher);
  }
  if (contains_any(name, {"THP", "PythonArg", "FunctionSignature", "FunctionParameter",
                          "pybind11::", "torch::utils::", "TypeError_to_NotImplemented"})) {
    return own(Activity::bindings);
  }
  if (starts_with_any(name, {"torch::autograd::", "torch::ADInplaceOrView"})) {
    return own(Activity::autograd);
  }
  if (name.starts_with("at::") && !starts_with_any(name, {"at::Tensor::", "at::TensorBase::"})) {
    return own(Activity::operator_setup);
  }
  return {};
}

}  // namespace

std::optional<NativeMeaning> Pytorch::meaning_of(const NativeFunction& function) const {
  if (is_inductors_file(function.path)) return own(Activity::kernel);
  if (!starts_with_any(function.library, {"libtorch", "libc10"})) return {};
  const bool is_bindings = function.library.starts_with("libtorch_python");
  const NativeMeaning unnamed =
      is_bindings ? own(Activity::bindings) : NativeMeaning{Weight::nameless};
  NativeMeaning meaning =
      function.name.empty() ? unnamed : libtorch_meaning(function.name, function.signature);
  meaning.drives_device = contains_any(function.library, {"_cuda", "_hip"});
  return meaning;
}

void Pytorch::describe_frame(const PythonFrame& frame, const PythonContext& /*caller*/,
                             PythonContext& context) const {
  if (frame.file.ends_with("torch/_dynamo/convert_frame.py") ||
      (frame.file.ends_with("torch/_inductor/compile_fx.py") &&
       contains(frame.function, "compile_fx"))) {
    context.enclose(frame, Activity::compile);
  }
  if (contains(frame.file, "torch/utils/data/")) context.enclose(frame, Activity::data_loading);
  context.in_worker |=
      frame.function == "_worker_loop" && context.enclosing == Activity::data_loading;
  context.runs_backward |= frame.file.ends_with("torch/autograd/graph.py");
}

}  // namespace gapscope::frameworks
