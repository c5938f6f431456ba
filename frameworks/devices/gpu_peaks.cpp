#include "frameworks/devices/gpu_peaks.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cmath>

#include "base/strings.h"

namespace gapscope::frameworks {
namespace {

struct GpuModel {
  /// All of these must be words of the device's name.
  std::string_view words;
  std::string_view title;
  int64_t capability;
  int64_t multiprocessors;
  // In TFLOP/s. float64 is that of tensor cores where they have it, since products use them.
  double float64;
  double float32;
  double tf32;
  double half;
  double quarter;
  double gigabytes_per_s;
  /// Only where it tells variants apart, or MIG divides it.
  double gigabytes = 0;
};

// The first match wins. The first of a capability stands for its generation.
constexpr auto kGpuModels = std::to_array<GpuModel>({
    {"V100 SXM2", "V100 SXM", 70, 80, 7.8, 15.7, 0, 125, 0, 900},
    {"V100 PCIE", "V100 PCIe", 70, 80, 7, 14, 0, 112, 0, 900},
    {"V100", "V100 SXM", 70, 80, 7.8, 15.7, 0, 125, 0, 900},
    {"T4", "T4", 75, 40, 0.25, 8.1, 0, 65, 130, 320},
    {"A100 PCIE 40GB", "A100 PCIe 40 GB", 80, 108, 19.5, 19.5, 156, 312, 624, 1555, 40},
    {"A100 PCIE", "A100 PCIe 80 GB", 80, 108, 19.5, 19.5, 156, 312, 624, 1935, 80},
    {"A100 40GB", "A100 SXM 40 GB", 80, 108, 19.5, 19.5, 156, 312, 624, 1555, 40},
    {"A100 PG509 200", "A100 SXM 40 GB", 80, 108, 19.5, 19.5, 156, 312, 624, 1555, 40},
    {"A100", "A100 SXM 80 GB", 80, 108, 19.5, 19.5, 156, 312, 624, 2039, 80},
    {"RTX A6000", "RTX A6000", 86, 84, 0.6, 38.7, 77.4, 154.8, 309.7, 768},
    {"A10", "A10", 86, 72, 0.49, 31.2, 62.5, 125, 250, 600},
    {"A10G", "A10G", 86, 80, 0.55, 35, 35, 70, 140, 600},
    {"RTX 3090", "RTX 3090", 86, 82, 0.56, 35.6, 35.6, 71, 284, 936},
    {"RTX 6000 ADA", "RTX 6000 Ada", 89, 142, 1.4, 91.1, 182.1, 364.2, 728.5, 960},
    {"L4", "L4", 89, 58, 0.47, 30.3, 60, 121, 242, 300},
    {"L40", "L40", 89, 142, 1.4, 90.5, 90.5, 181, 362, 864},
    {"L40S", "L40S", 89, 142, 1.4, 91.6, 183, 362, 733, 864},
    {"RTX 4090", "RTX 4090", 89, 128, 1.3, 82.6, 82.6, 165.2, 660.6, 1008},
    {"H100 HBM3", "H100 SXM", 90, 132, 67, 67, 495, 989, 1979, 3350, 80},
    {"H100 PCIE", "H100 PCIe", 90, 114, 51, 51, 378, 756, 1513, 2000, 80},
    {"H100 NVL", "H100 NVL", 90, 132, 60, 60, 418, 835, 1671, 3900, 94},
    {"H100", "H100 SXM", 90, 132, 67, 67, 495, 989, 1979, 3350, 80},
    {"H200 NVL", "H200 NVL", 90, 132, 60, 60, 418, 835, 1671, 4800, 141},
    {"H200", "H200 SXM", 90, 132, 67, 67, 495, 989, 1979, 4800, 141},
    {"GH200 HBM3E", "GH200 144 GB", 90, 132, 67, 67, 495, 989, 1979, 4900, 144},
    {"GH200", "GH200 96 GB", 90, 132, 67, 67, 495, 989, 1979, 4000, 96},
    {"H20", "H20", 90, 78, 1, 44, 74, 148, 296, 4000, 96},
    {"B200", "B200", 100, 148, 37, 75, 1125, 2250, 4500, 7700, 180},
    {"GB200", "GB200", 100, 152, 40, 80, 1250, 2500, 5000, 8000, 186},
    {"RTX 5090", "RTX 5090", 120, 170, 1.6, 104.8, 104.8, 209.5, 838, 1792},
    {"RTX 5080", "RTX 5080", 120, 84, 0.88, 56.3, 56.3, 112.6, 450.2, 960},
    {"GB10", "GB10, halved from FP4 for each wider type", 121, 48, 0.46, 29.7, 62.5, 125, 250, 273},
    // A program sees each of its two dies as a device.
    {"MI250X", "one die of MI250X", 0, 110, 47.9, 47.9, 0, 191.5, 191.5, 1638},
    {"MI300X", "MI300X", 94, 304, 163.4, 163.4, 653.7, 1307.4, 2614.9, 5300, 192},
});

/// " NVIDIA A100 SXM4 80GB ", so that a word is found by its spaces.
std::string spaced_words(std::string_view name) {
  std::string words = " ";
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    words += std::isalnum(byte) != 0 ? static_cast<char>(std::toupper(byte)) : ' ';
  }
  return words + " ";
}

bool is_named_by(const GpuModel& model, std::string_view words) {
  for (std::string_view rest = model.words; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (!contains(words, fmt::format(" {} ", word))) return false;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return true;
}

GpuPeaks peaks_with(const GpuModel& model, int64_t multiprocessors) {
  const double scale =
      1e12 * static_cast<double>(multiprocessors) / static_cast<double>(model.multiprocessors);
  return {.float64 = model.float64 * scale,
          .float32 = model.float32 * scale,
          .tf32 = model.tf32 * scale,
          .half = model.half * scale,
          .quarter = model.quarter * scale,
          .has_bfloat16 = model.capability != 70 && model.capability != 75};
}

GpuPeaks listed_peaks(const GpuModel& model, std::string_view words, GpuProperties properties) {
  // A slice is named as "MIG 3g.20gb": three sevenths of the arithmetic.
  const size_t mig = words.find(" MIG ");
  const bool is_slice = mig != std::string_view::npos;
  int64_t own = properties.multiprocessors;
  if (const std::string_view size = is_slice ? words.substr(mig + 5, 2) : "";
      own <= 0 && size.ends_with('G') && size[0] >= '1' && size[0] <= '7') {
    own = model.multiprocessors * (size[0] - '0') / 7;
  }
  if (own <= 0) own = model.multiprocessors;
  GpuPeaks peaks = peaks_with(model, own);
  peaks.bytes_per_s = model.gigabytes_per_s * 1e9;
  if (is_slice) {
    // Its bandwidth goes with its share of the memory.
    const double share =
        properties.memory_bytes > 0 && model.gigabytes > 0
            ? static_cast<double>(properties.memory_bytes) / 0x1p30 / model.gigabytes
            : static_cast<double>(own) / static_cast<double>(model.multiprocessors);
    peaks.bytes_per_s *= std::min(1.0, share);
  }
  peaks.source = fmt::format("the vendor's figures for {}", model.title);
  if (own != model.multiprocessors)
    peaks.source +=
        fmt::format(", scaled from {} multiprocessors to {}", model.multiprocessors, own);
  return peaks;
}

std::optional<GpuPeaks> estimated_peaks(std::string_view words, GpuProperties properties) {
  const int64_t capability = properties.compute_capability;
  // Some of AMD's numbers for its generations are also NVIDIA's.
  const bool is_unmistakable = capability < 90 || capability == 94;
  const bool is_nvidias =
      contains_any(words, {" NVIDIA ", " TESLA ", " QUADRO ", " GEFORCE ", " RTX ", " TITAN "});
  if (properties.multiprocessors <= 0 || capability <= 0 || (!is_nvidias && !is_unmistakable))
    return {};
  const auto* model =
      std::ranges::find(kGpuModels, capability == 103 ? 100 : capability, &GpuModel::capability);
  if (model == kGpuModels.end()) return {};
  GpuPeaks peaks = peaks_with(*model, properties.multiprocessors);
  // On GeForce, tensor cores run at half speed when they accumulate in float32.
  const bool is_geforce = contains(words, " GEFORCE ");
  double tensor_scale = is_geforce ? 0.5 : 1;
  if (capability == 120) tensor_scale *= 2;
  peaks.tf32 *= tensor_scale;
  peaks.half *= tensor_scale;
  if (contains(words, " GTX ")) peaks.half = peaks.quarter = 0;
  peaks.source = fmt::format("an estimate for {} multiprocessors like those of {}",
                             properties.multiprocessors, model->title);
  return peaks;
}

/// For a profiler that gives no name: the fastest model with these properties, or null.
const GpuModel* model_with(GpuProperties properties) {
  const double gigabytes = static_cast<double>(properties.memory_bytes) / 0x1p30;
  const GpuModel* best = nullptr;
  for (const GpuModel& model : kGpuModels) {
    const bool fits = model.capability == properties.compute_capability && model.capability != 0 &&
                      model.multiprocessors == properties.multiprocessors &&
                      (model.gigabytes == 0 || std::abs(gigabytes / model.gigabytes - 1) < 0.08);
    if (fits && (best == nullptr || model.half > best->half)) best = &model;
  }
  return best;
}

const GpuModel* model_named(const std::string& words, int64_t memory_bytes) {
  // A laptop's part has the name of a far larger one.
  if (contains(words, " LAPTOP ")) return nullptr;
  // What follows is the slice's memory, not the model's.
  std::string own = words.substr(0, words.find("MIG "));
  if (own == words && !contains(words, " 80GB ") && memory_bytes > 0 &&
      memory_bytes < 50'000'000'000)
    own += "40GB ";
  const auto* model = std::ranges::find_if(
      kGpuModels, [&](const GpuModel& each) { return is_named_by(each, own); });
  return model != kGpuModels.end() ? model : nullptr;
}

std::string in_lower_case(std::string_view name) {
  std::string lower(name);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

/// AMD's products are named as "Cijk_Ailk_Bljk_SB_MT64x64x16_MI32x32x2x1_...", where S is the type
/// and MI the matrix instruction.
Arithmetic arithmetic_of_tensile(std::string_view name) {
  if (contains(name, "_s_mx_")) return Arithmetic::tf32;
  if (contains_any(name, {"_sb_", "_s_b_"})) return Arithmetic::plain_float32;
  return contains_any(name, {"_mi4x", "_mi16x", "_mi32x"}) ? Arithmetic::tensor_cores
                                                           : Arithmetic::unknown;
}

}  // namespace

std::optional<GpuPeaks> peaks_of_gpu(std::string_view name, const GpuProperties& properties) {
  const std::string words = spaced_words(name);
  const GpuModel* model =
      name.empty() ? model_with(properties) : model_named(words, properties.memory_bytes);
  if (model == nullptr) return estimated_peaks(words, properties);
  GpuPeaks peaks = listed_peaks(*model, words, properties);
  if (name.empty()) peaks.source += ", which has this unnamed device's properties";
  return peaks;
}

Arithmetic arithmetic_of(std::string_view kernel) {
  const std::string name = in_lower_case(kernel);
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return contains_any(name, parts);
  };
  if (name.starts_with("cijk_")) return arithmetic_of_tensile(name);
  // CUTLASS names the operands' type before the tile's size, unless it is float32.
  if (has({"tf32", "tfloat32", "nvjet_sss", "tensorop_s1688gemm_64x", "tensorop_s1688gemm_128x",
           "tensorop_s1688gemm_256x"}))
    return Arithmetic::tf32;
  const bool names_instruction =
      has({"tensorop", "wmma", "hmma", "gmma", "imma", "collectivemma"}) ||
      has({"s884", "h884", "d884", "s1688", "h1688", "s16816", "h16816", "i8816", "i16832"}) ||
      (has({"xmma"}) && has({"_tensor", "warpgroupsize"}) && !has({"ffma"}));
  const bool is_fused_attention =
      has({"flash_fwd_kernel", "flash_fwd_splitkv_kernel", "flash_bwd_dq_dk_dv", "flashattn",
           "native_sdpa", "fmhasm1"}) ||
      (has({"fmha_cutlass"}) && has({"_f16_", "_bf16_"}));
  if (names_instruction || is_fused_attention || has({"nvjet", "marlin", "_matmul_ogs"}) ||
      (name.starts_with("bmm_") && has({"_sm10"})))
    return Arithmetic::tensor_cores;
  if (!has({"ffma", "simt", "sgemm", "dgemm", "hgemm", "cgemm", "zgemm", "scudnn", "hcudnn",
            "f32f32_f32f32", "gemv", "gemmsn_", "gemmk1_", "dgrad_engine", "dgrad2d_alg",
            "wgrad_alg"}))
    return Arithmetic::unknown;
  const bool has_other_type =
      has({"half", "f16", "fp16", "bfloat16", "double", "f64", "dgemm", "hgemm", "cgemm", "zgemm",
           "hcudnn", "complex", "cf32", "float2", "int8"});
  return has_other_type ? Arithmetic::plain_other : Arithmetic::plain_float32;
}

bool multiplies_by_vector(std::string_view kernel) {
  return contains_any(in_lower_case(kernel), {"gemv", "gemmsn_", "gemmk1_"});
}

bool reorders_channels(std::string_view kernel) {
  return contains_any(in_lower_case(kernel),
                      {"nchwtonhwc", "nhwctonchw", "nchw_to_nhwc", "nhwc_to_nchw"});
}

bool is_for_unaligned_sizes(std::string_view kernel) {
  // The number counts elements, and a full load is 16 bytes. Plain arithmetic always says 1.
  const Arithmetic arithmetic = arithmetic_of(kernel);
  if (arithmetic != Arithmetic::tf32 && arithmetic != Arithmetic::tensor_cores) return false;
  const std::string name = in_lower_case(kernel);
  const size_t at = name.find("_align");
  if (at == std::string::npos || contains(name, "d884")) return false;
  const std::string_view rest = std::string_view(name).substr(at + 6);
  const std::string_view elements = rest.substr(0, rest.find_first_not_of("0123456789"));
  return elements == "1" || elements == "2" || (elements == "4" && arithmetic != Arithmetic::tf32);
}

}  // namespace gapscope::frameworks
