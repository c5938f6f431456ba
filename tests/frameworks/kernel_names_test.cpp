#include "frameworks/devices/kernel_names.h"

#include <gtest/gtest.h>

namespace gapscope {
namespace {

using namespace frameworks;

TEST(KernelNames, AreShortenedAndClassed) {
  struct Case {
    std::string_view name;
    std::string_view readable;
    Role role;
  };
  EXPECT_EQ(readable_kernel_name("all of <lambda>"), "all of <lambda>");
  for (const Case& c : std::initializer_list<Case>{
           {"void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, "
            "at::native::internal::MulFunctor<float> > >(int)",
            "elementwise_kernel<Mul>", Role::elementwise},
           {"void at::native::elementwise_kernel<(int)128, void "
            "at::native::gpu_kernel_impl<at::native::tanh_kernel_cuda(at::Iterator "
            "&)::[lambda()]>>(T3)",
            "elementwise_kernel<tanh>", Role::elementwise},
           {"void at::native::reduce_kernel<512, at::native::ReduceOp<float, "
            "at::native::MeanOps<float> > >(int)",
            "reduce_kernel<Mean>", Role::reduction},
           {"void (anonymous namespace)::softmax_warp_forward<float>(float*)",
            "softmax_warp_forward", Role::softmax},
           {"std::enable_if<((8)>(0)), void>::type lib::rms_norm_kernel<8>(int)", "rms_norm_kernel",
            Role::normalization},
           {"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float>(P)",
            "gemvx::kernel", Role::matmul},
           {"void cutlass::Kernel2<cutlass_80_sgemm_nn>(cutlass_80_sgemm_nn::Params)",
            "cutlass_80_sgemm_nn", Role::matmul},
           {"_ZN7cutlass6KernelINS_4conv23ImplicitGemmConvolutionILi128EEEEEvT_",
            "ImplicitGemmConvolution", Role::convolution},
           {"_Z16flash_fwd_kernelIDF16bLi64EEvPT_", "flash_fwd_kernel", Role::attention},
           {"Cijk_Ailk_Bljk_MT256x128x64_MI16x16_SN", "Cijk_Ailk_Bljk_MT256x128x64", Role::matmul},
           {"ncclDevKernel_AllReduce_Sum(ncclArgs<4096ul>)", "ncclDevKernel_AllReduce_Sum",
            Role::communication},
           {"triton_red_fused_softmax_1", "triton_red_fused_softmax_1", Role::fused},
           {"my own kernel", "my own kernel", Role::none},
           {"_Z", "_Z", Role::none}}) {
    EXPECT_EQ(readable_kernel_name(c.name), c.readable);
    EXPECT_EQ(name_of(kernel_class(c.name)), name_of(c.role)) << c.name;
  }
}

void expect_class(Role role, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    EXPECT_EQ(name_of(kernel_class(name)), name_of(role)) << name;
}

TEST(KernelNames, ThatOnlyMentionACollectiveAreNone) {
  expect_class(Role::fused,
               {"triton_poi_fused_all_reduce_0", "triton_red_fused_reduce_scatter_1",
                "triton_unk_fused_all_gather_into_tensor_2", "loop_all_gather_fusion.3"});
  expect_class(Role::matmul, {"triton_tem_fused_all_reduce_mm_0"});
  expect_class(Role::reduction, {"small_reduce_kernel(float*)", "SmallReduce"});
  expect_class(Role::none, {"SyncClear", "psum(float*)", "dispatch<8>(int)",
                            "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
                            "void deep_ep::elastic::dispatch_copy_epilogue_impl<true>(void*)"});
  expect_class(Role::fused, {"%fusion.7 = f32[8]{0:T(128)} fusion(f32[8] %all-reduce.1)"});
}

TEST(KernelNames, OfCollectivesAreKnownBeyondNccl) {
  expect_class(Role::communication,
               {"void deep_ep::intranode::dispatch<8, 768>(int4*)",
                "void deep_ep::internode::combine<false, 4, __nv_bfloat16>(int4*)",
                "void deep_ep::internode::cached_notify<false>(int)",
                "_ZN7deep_ep12internode_ll8dispatchILb1ELi7168EEEvPv",
                "void deep_ep::elastic::hybrid_dispatch_impl<true>(void*)",
                "all-reduce.1",
                "all-reduce-start",
                "all-gather-start.1",
                "reduce-scatter.2",
                "all-to-all",
                "collective-permute",
                "collective_permute_start",
                "collective_broadcast",
                "recv-done.4",
                "psum.7",
                "%all-reduce.1 = f32[8]{0:T(128)} all-reduce(f32[8] %fusion.7)",
                "_ZN4c10d16symmetric_memory14barrier_kernelEPPjiiim",
                "void trtllm::allreduce_fusion_kernel_oneshot_lamport<half>(Params)",
                "twoShotAllReduceKernel",
                "kuserbuffers_pushrecv"});
}

TEST(KernelNames, AreNotClassedByLettersInsideAWord) {
  expect_class(Role::none, {"void fast_hadamard_transform_kernel<Traits>(Params)"});
  expect_class(Role::elementwise, {"SigmoidGrad_GPU_DT_FLOAT_DT_FLOAT_kernel"});
  expect_class(Role::optimizer, {"ApplyAdamKernel", "fused_adamw"});
  expect_class(Role::reduction, {"block_all_reduce_sum_f32_kernel"});
  expect_class(Role::convolution,
               {"cutlass_tensorop_s1688dgrad_optimized", "wgrad_alg0_engine",
                "cutlass_simt_swgrad_optimized_128x128", "cutlass_simt_sdgrad_analytic_64x64"});
}

TEST(KernelNames, LongOnesAreCutBetweenCharacters) {
  EXPECT_EQ(readable_kernel_name("_Z1\u00e9"), "_Z1\u00e9");
  const std::string start(76, 'k');
  EXPECT_EQ(readable_kernel_name(start + "\u00e9\u00e9\u00e9"), start + "...");
}

}  // namespace
}  // namespace gapscope
