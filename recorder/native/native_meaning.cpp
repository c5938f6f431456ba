#include "recorder/native/native_meaning.h"

#include <charconv>
#include <string>

#include "recorder/native/numpy_meaning.h"
#include "recorder/native/tensorflow_meaning.h"
#include "recorder/native/xla_meaning.h"
#include "trace/model/code_owner.h"

namespace gapscope::recorder {
namespace {

using Weight = NativeMeaning::Weight;

constexpr NativeMeaning own(Activity activity) { return {Weight::own, activity}; }
constexpr NativeMeaning inclusive(Activity activity) { return {Weight::inclusive, activity}; }

/// The demangler refuses very long symbols, as those of many kernels' loops are. Their name starts
/// with its parts, each behind its length.
std::string name_in_symbol(std::string_view symbol) {
  std::string name;
  for (size_t at = symbol.find_first_not_of("_ZNKL"), length = 0; at < symbol.size();
       at += length) {
    const auto [part, error] = std::from_chars(&symbol[at], symbol.data() + symbol.size(), length);
    if (error != std::errc() || length > symbol.size()) break;
    at = static_cast<size_t>(part - symbol.data());
    name.append(name.empty() ? "" : "::").append(symbol.substr(at, length));
  }
  return name;
}

/// The qualified name alone, without return type, template arguments or parameters, all of which
/// mention classes that have nothing to do with the function's job.
std::string bare_name(std::string_view function) {
  if (function.starts_with("_Z")) return name_in_symbol(function);
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name;
  int depth = 0;
  while (!function.empty()) {
    const char c = function.front();
    if (function.starts_with(kAnonymous)) {
      function.remove_prefix(kAnonymous.size());
      continue;
    }
    function.remove_prefix(1);
    if (c == '<' || c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == '>' || c == ')' || c == ']' || c == '}') {
      depth = std::max(0, depth - 1);
    } else if (depth == 0 && c == ' ' && !name.ends_with("operator") &&
               !starts_with_any(function, {"const", "&", "["})) {
      name.clear();  // that was the return type
    } else if (depth == 0) {
      name.push_back(c);
    }
  }
  return name;
}

bool is_heap_function(std::string_view name) {
  return starts_with_any(name, {"operator new", "operator delete", "_int_", "tc_", "je_", "mi_"}) ||
         contains_any(name, {"malloc", "calloc", "realloc", "memalign", "aligned_alloc", "mmap",
                             "munmap", "madvise", "brk"}) ||
         name.ends_with("free");
}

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

NativeMeaning framework_meaning(std::string_view name, std::string_view function) {
  if (contains_any(name, {"RecordFunction", "CallbackManager", "getStepCallbacks"})) {
    return inclusive(Activity::profiler);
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

bool is_device_library(std::string_view library) {
  return starts_with_any(
      library, {"libcuda.", "libcudart", "libcudnn", "libcublas", "libcusolver", "libcusparse",
                "libcufft", "libcurand", "libamdhip", "librocblas", "libhipblas", "libMIOpen"});
}

bool is_math_library(std::string_view library) {
  return starts_with_any(library, {"libmkl", "libdnnl", "libgomp", "libomp", "libiomp", "libsleef",
                                   "libblis", "liblapack", "libarm_compute"}) ||
         contains(library, "blas");
}

}  // namespace

NativeMeaning meaning_of(std::string_view library_path, std::string_view function) {
  const std::string_view library = library_path.substr(library_path.rfind('/') + 1);
  const std::string name = bare_name(function);
  if (library == "libgapscope.so") {
    return name.starts_with("gapscope_calling_") ? NativeMeaning{Weight::neutral}
                                                 : inclusive(Activity::profiler);
  }
  if (name.starts_with("_PyEval_EvalFrame") || name.starts_with("_TAIL_CALL_")) {
    return {Weight::bytecode};
  }
  if (library.starts_with("libcupti")) return inclusive(Activity::profiler);
  if (is_device_library(library)) return own(Activity::launch);
  if (is_numpy_library(library_path)) return {Weight::foreign};
  if (is_math_library(library) || is_inductors_file(library_path)) {
    return own(Activity::kernel);
  }
  if (starts_with_any(library, {"libtorch", "libc10"})) {
    const bool is_bindings = library.starts_with("libtorch_python");
    const NativeMeaning unnamed =
        is_bindings ? own(Activity::bindings) : NativeMeaning{Weight::nameless};
    NativeMeaning meaning = name.empty() ? unnamed : framework_meaning(name, function);
    meaning.drives_device = contains_any(library, {"_cuda", "_hip"});
    return meaning;
  }
  if (is_xla_library(library_path)) {
    return is_heap_function(name) ? NativeMeaning{Weight::heap} : xla_meaning(library, name);
  }
  if (is_tensorflow_library(library_path)) {
    return is_heap_function(name) ? NativeMeaning{Weight::heap}
                                  : tensorflow_meaning(name, function);
  }
  if (starts_with_any(library, {"libjemalloc", "libtcmalloc", "libmimalloc"}))
    return {Weight::heap};
  if (starts_with_any(library, {"libc.", "libstdc++", "libc++"})) {
    return {is_heap_function(name) ? Weight::heap : Weight::neutral};
  }
  const bool is_runtime = starts_with_any(library, {"libm.", "libpthread", "libgcc", "ld-linux",
                                                    "linux-vdso", "python", "libpython"}) ||
                          contains(library_path, "/lib-dynload/");
  return {is_runtime ? Weight::neutral : Weight::foreign};
}

NativeMeaning meaning_beside_numpy(std::string_view library_path, std::string_view function) {
  return is_numpy_library(library_path) ? numpy_meaning(library_path, bare_name(function))
                                        : meaning_of(library_path, function);
}

bool awaits_kernels(std::span<const NativeMeaning> frames) {
  return std::ranges::find(frames, Weight::awaits, &NativeMeaning::weight) != frames.end();
}

std::optional<Activity> native_activity(std::span<const NativeMeaning> frames) {
  // The outermost, so that what a conversion or the profiler calls stays theirs.
  std::optional<Activity> enclosing;
  for (const NativeMeaning& frame : frames) {
    if (frame.weight == Weight::inclusive && enclosing != Activity::profiler) {
      enclosing = frame.activity;
    }
  }
  if (enclosing) return enclosing;

  bool in_heap = false;
  bool nameless = false;
  bool foreign = false;
  for (const NativeMeaning& frame : frames) {
    in_heap = in_heap || frame.weight == Weight::heap;
    nameless = nameless || frame.weight == Weight::nameless;
    foreign = foreign || frame.weight == Weight::foreign;
    if (frame.activity == Activity::unknown) continue;
    if (in_heap) return Activity::allocator;
    if (frame.activity != Activity::kernel && !(nameless && frame.weight == Weight::kernel_host)) {
      return frame.activity;
    }
    const bool casts =
        std::ranges::find(frames, Weight::cast, &NativeMeaning::weight) != frames.end();
    if (casts) return Activity::conversion;
    return std::ranges::any_of(frames, &NativeMeaning::drives_device) ? Activity::operator_setup
                                                                      : Activity::kernel;
  }
  if (nameless) return Activity::unknown;  // it could be a kernel or overhead
  return foreign ? std::optional(Activity::user_native) : std::nullopt;
}

}  // namespace gapscope::recorder
