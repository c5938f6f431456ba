#include <gtest/gtest.h>

#include "frameworks/native_frames.h"

namespace gapscope::recorder {
namespace {

using namespace frameworks;

using Frames = std::initializer_list<std::pair<std::string_view, std::string_view>>;

constexpr std::string_view kTorch = "/v/torch/lib/libtorch_cpu.so";
constexpr std::string_view kBindings = "/v/torch/lib/libtorch_python.so";
constexpr std::string_view kLibc = "/lib/libc.so.6";
constexpr std::string_view kPython = "/usr/bin/python3.12";
constexpr std::string_view kForEach =
    "at::TensorIteratorBase::serial_for_each(c10::function_ref<void (char**, long const*, long, "
    "long)>, at::Range) const";

/// Innermost first.
std::optional<Activity> activity(Frames frames) {
  std::vector<NativeMeaning> meanings;
  for (const auto& [library, function] : frames) meanings.push_back(meaning_of(library, function));
  return native_activity(meanings);
}

TEST(NativeMeaning, TheInnermostTellingFrameDecides) {
  const std::pair dispatch(
      kTorch, std::string_view("at::_ops::mm::call(at::Tensor const&, at::Tensor const&)"));
  EXPECT_EQ(activity({{kTorch, "mkl_blas_avx2_sgemm_kernel_0"}, dispatch}), Activity::kernel);
  EXPECT_EQ(activity({{kTorch, "c10::IValue::destroy()"}, dispatch}), Activity::dispatcher);
  EXPECT_EQ(activity({{kLibc, ""}, {kLibc, "__libc_malloc"}, dispatch}), Activity::allocator);
  EXPECT_EQ(activity({{kTorch, kForEach}, dispatch}), Activity::operator_setup);
  EXPECT_EQ(activity({{"/v/torch/lib/libgomp.so.1", ""}, dispatch}), Activity::kernel);
  EXPECT_EQ(activity({{kPython, "_PyObject_Malloc"},
                      {kBindings, "THPVariable_Wrap(at::TensorBase const&)"}}),
            Activity::bindings);
}

TEST(NativeMeaning, LoopsCountAsKernelsWhateverTheyAreCalled) {
  for (const std::string_view loop :
       {"_ZN3c1012function_refIFvPPcPKlllEE11callback_fnIZN2at18TensorIteratorBase15loop_2d",
        "_ZN2at6native4AVX210cpu_kernelIZZ",
        "void at::native::(anonymous namespace)::searchsorted_cpu_contiguous<float, long>(bool)",
        "(anonymous "
        "namespace)::copy_same_type_transpose_(at::Tensor&)::{lambda()#1}::operator()()"}) {
    EXPECT_EQ(activity({{kTorch, loop}, {kTorch, kForEach}}), Activity::kernel) << loop;
  }
  EXPECT_EQ(activity({{kTorch, "_ZN3c1010Dispatcher4callIN2at6TensorE"}}), Activity::dispatcher);
  EXPECT_EQ(activity({{kTorch, "at::native::contiguous(at::Tensor const&)"}}),
            Activity::operator_setup);
}

TEST(NativeMeaning, HostCodeThatDrivesAGpuIsNoKernel) {
  EXPECT_EQ(activity({{"/v/nvidia/cu13/lib/libcublasLt.so.13", ""}}), Activity::launch);
  EXPECT_EQ(activity({{kTorch, "at::native::structured_mean_out::impl()"},
                      {"/v/torch/lib/libtorch_cuda.so", "at::wrapper_CUDA_mean()"}}),
            Activity::operator_setup);
  EXPECT_EQ(activity({{"/usr/lib/libcuda.so.1", ""}, {"/v/libcupti.so.13", ""}}),
            Activity::profiler);
}

TEST(NativeMeaning, TemplateArgumentsAndParametersDoNotCount) {
  EXPECT_EQ(
      activity({{kTorch, "void torch::autograd::check<at::native::AVX2::X>(c10::Allocator*)"}}),
      Activity::autograd);
}

TEST(NativeMeaning, WhatOurWrapperCallsIsNotOurs) {
  constexpr std::string_view kOurs = "/v/gapscope/libgapscope.so";
  const std::string cached = "/any/where/ab/cab" + std::string(49, 'x') + ".main.so";
  EXPECT_EQ(activity({{cached, "kernel"}, {kOurs, "gapscope_calling_kernel"}}), Activity::kernel);
  EXPECT_EQ(activity({{kOurs, "gapscope_calling_allocate"}, {cached, "kernel"}}),
            Activity::profiler);
  EXPECT_EQ(activity({{kOurs, ""}, {kOurs, "gapscope_calling_kernel"}}), Activity::profiler);
}

TEST(NativeMeaning, StrippedCodeIsKnownByItsCallerOrNotAtAll) {
  EXPECT_EQ(activity({{kTorch, ""}, {kTorch, kForEach}}), Activity::kernel);
  EXPECT_EQ(
      activity({{kTorch, ""}, {kTorch, "at::_ops::add_Tensor::redispatch(c10::DispatchKeySet)"}}),
      Activity::dispatcher);
  EXPECT_EQ(activity({{kTorch, ""}}), Activity::unknown);
}

TEST(NativeMeaning, ConversionsAndTheProfilerOwnWhatTheyCall) {
  EXPECT_EQ(activity({{"/v/numpy/_multiarray_umath.so", "array_item"},
                      {kBindings, "torch::utils::(anonymous namespace)::recursive_store(char*)"}}),
            Activity::conversion);
  EXPECT_EQ(activity({{kTorch, "at::native::AVX2::copy_kernel(bool)"},
                      {kTorch, "at::native::_to_copy(at::Tensor const&)"}}),
            Activity::conversion);
  EXPECT_EQ(activity({{kLibc, "__libc_malloc"}, {kTorch, "at::RecordFunction::end()"}}),
            Activity::profiler);
}

TEST(NativeMeaning, OutsideAFrameworkOnlyOtherLibrariesTell) {
  EXPECT_EQ(activity({{kLibc, "__libc_malloc"}, {kPython, "PyList_Append"}}), std::nullopt);
  EXPECT_EQ(activity({{"/v/numpy/_multiarray_umath.so", "FLOAT_add"}}), Activity::user_native);
}

}  // namespace
}  // namespace gapscope::recorder
