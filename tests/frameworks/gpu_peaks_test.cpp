#include "frameworks/devices/gpu_peaks.h"

#include <gmock/gmock.h>

namespace gapscope::frameworks {
namespace {

using testing::HasSubstr;

GpuPeaks peaks(std::string_view name, GpuProperties properties = {}) {
  return peaks_of_gpu(name, properties).value_or(GpuPeaks());
}

TEST(GpuPeaks, ANameTellsItsVariant) {
  struct Case {
    const char* name;
    double half_teraflops;
    double gigabytes_per_s;
  };
  for (const Case& each : std::initializer_list<Case>{{"Tesla V100-SXM2-16GB", 125, 900},
                                                      {"Tesla V100-PCIE-32GB", 112, 900},
                                                      {"NVIDIA A100-PG509-200", 312, 1555},
                                                      {"NVIDIA A100-SXM4-80GB", 312, 2039},
                                                      {"NVIDIA A100 80GB PCIe", 312, 1935},
                                                      {"NVIDIA A10", 125, 600},
                                                      {"NVIDIA A10G", 70, 600},
                                                      {"NVIDIA L4", 121, 300},
                                                      {"NVIDIA L40S", 362, 864},
                                                      {"NVIDIA H100 80GB HBM3", 989, 3350},
                                                      {"NVIDIA H100 PCIe", 756, 2000},
                                                      {"NVIDIA H200", 989, 4800},
                                                      {"NVIDIA GH200 480GB", 989, 4000},
                                                      {"NVIDIA B200", 2250, 7700},
                                                      {"NVIDIA GB200", 2500, 8000},
                                                      {"NVIDIA GeForce RTX 5080", 112.6, 960},
                                                      {"AMD Instinct MI300X", 1307.4, 5300}}) {
    EXPECT_DOUBLE_EQ(peaks(each.name).half, each.half_teraflops * 1e12) << each.name;
    EXPECT_DOUBLE_EQ(peaks(each.name).bytes_per_s, each.gigabytes_per_s * 1e9) << each.name;
  }
  EXPECT_EQ(peaks("NVIDIA H100 80GB HBM3").source, "the vendor's figures for H100 SXM");
  EXPECT_FALSE(peaks("Tesla T4").has_bfloat16);
}

TEST(GpuPeaks, ASliceHasItsShare) {
  const GpuPeaks slice = peaks("NVIDIA A100-SXM4-80GB MIG 3g.40gb", {42, 80, int64_t{40} << 30U});
  EXPECT_DOUBLE_EQ(slice.half, 312e12 * 42 / 108);
  EXPECT_DOUBLE_EQ(slice.bytes_per_s, 2039e9 / 2);
  EXPECT_THAT(slice.source, HasSubstr("scaled"));
  EXPECT_NEAR(peaks("NVIDIA A100-SXM4-40GB MIG 1g.5gb").half, 312e12 / 7, 2e12);
}

TEST(GpuPeaks, AnUnknownNameIsEstimatedFromItsGeneration) {
  const GpuPeaks laptop = peaks("NVIDIA GeForce RTX 4090 Laptop GPU", {76, 89});
  EXPECT_NEAR(laptop.half, 165.2e12 * 76 / 128, 2e12);
  EXPECT_EQ(laptop.bytes_per_s, 0);
  EXPECT_THAT(laptop.source, HasSubstr("estimate"));
  EXPECT_FALSE(peaks_of_gpu("NVIDIA Something", {}));
  EXPECT_FALSE(peaks_of_gpu("NVIDIA MIG", {}));
  EXPECT_FALSE(peaks_of_gpu("AMD Instinct MI210", {104, 90}));
}

TEST(GpuPeaks, WithoutANameThePropertiesTell) {
  EXPECT_THAT(peaks("", {304, 94, 206'141'652'992}).source, HasSubstr("figures for MI300X"));
  EXPECT_THAT(peaks("", {132, 90, 150'121'545'728}).source, HasSubstr("figures for H200 SXM"));
  EXPECT_FALSE(peaks_of_gpu("", {}));
}

TEST(GpuKernels, ANameTellsItsArithmetic) {
  using enum Arithmetic;
  for (const auto& [name, expected] : std::initializer_list<std::pair<const char*, Arithmetic>>{
           {"ampere_sgemm_128x64_nn", plain_float32},
           {"sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize32x32x8_ffma_aligna4", plain_float32},
           {"volta_scudnn_128x64_relu_small_nn_v1", plain_float32},
           {"gemv2T_kernel_val<int, int, __half, __half, float>", plain_other},
           {"volta_dgemm_64x64_nn", plain_other},
           {"cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align4", tf32},
           {"sm80_xmma_fprop_implicit_gemm_tf32f32_tf32f32_f32_nhwckrsc_nhwc", tf32},
           {"cutlass_75_tensorop_s1688gemm_f16_64x64_nn_align8", tensor_cores},
           {"volta_fp16_s884gemm_fp16_128x128_ldg8_f2f_nn", tensor_cores},
           {"nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNN", tensor_cores},
           {"Cijk_Ailk_Bljk_BBS_BH_MT64x64x32_MI16x16x16x1_SN", tensor_cores},
           {"splitKreduce_kernel<32, 16, int, float>", unknown},
           {"triton_mm", unknown}}) {
    EXPECT_EQ(arithmetic_of(name), expected) << name;
  }
}

TEST(GpuKernels, ReorderingAndUnalignedOnesAreTold) {
  EXPECT_TRUE(reorders_channels("cudnn::ops::nchwToNhwcKernel<float, float>"));
  EXPECT_FALSE(reorders_channels("max_pool_forward_nchw<float, float>"));
  EXPECT_TRUE(is_for_unaligned_sizes("cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align1"));
  EXPECT_TRUE(is_for_unaligned_sizes("cutlass_80_tensorop_s16816gemm_bf16_64x64_nn_align4"));
  EXPECT_FALSE(is_for_unaligned_sizes("cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align4"));
  EXPECT_FALSE(is_for_unaligned_sizes("cutlass_80_tensorop_i16832gemm_s8_128x64_tn_align16"));
  EXPECT_FALSE(is_for_unaligned_sizes("cutlass_80_simt_sgemm_128x64_8x5_nn_align1"));
}

}  // namespace
}  // namespace gapscope::frameworks
