#include <algorithm>
#include <array>
#include <utility>

#include "base/strings.h"
#include "frameworks/devices/kernel_names.h"

namespace gapscope::frameworks {
namespace {

struct KernelRule {
  Role role;
  /// Any of these, in lower case and separated by spaces. One after `^` must begin a word, or
  /// "small_reduce" would be a collective and "hadamard" an optimizer.
  std::string_view parts;
};

// The first match wins, so the specific come before the general: a convolution is often named
// "gemm", and nearly everything has a variant named "reduce" or "elementwise".
constexpr auto kKernelRules = std::to_array<KernelRule>({
    // Among the threads of one GPU.
    {Role::reduction, "^block_all_reduce ^warp_all_reduce ^blockallreduce ^warpallreduce"},
    {Role::communication,
     "^nccl ^rccl ^msccl nvshmem ^allreduce ^all_reduce ^allgather ^all_gather reducescatter "
     "reduce_scatter ^alltoall ^all_to_all cross_device_reduce collective_permute "
     "collectivepermute collective_broadcast async_collective multigpubarrier multimem_ "
     "userbuffers_ moea2adispatch moea2acombine ^epdispatch ^epcombine"},
    {Role::matmul, "gemm_fusion triton_gemm triton_mm triton_bmm"},
    {Role::fused, "nvfuser cudacodegen _fusion fusion_ fusion."},
    {Role::elementwise, "rotary"},
    {Role::indexing, "routing embedding_backward embedding_codegen reshape_and_cache"},
    {Role::attention, "flash fmha attention attn sdpa"},
    {Role::optimizer,
     "^adam fusedadam ^nadam ^radam sgdfunctor sgdmath fusedsgd lambstage adagrad rmsprop "
     "applymomentum "
     "applygradient"},
    {Role::layout,
     "nchwtonhwc nhwctonchw transpose catarray concat direct_copy tensortransform swapdimension "
     "permute_ tensorshuffling tensorslicing padding _pad"},
    {Role::normalization,
     "layer_norm layernorm batch_norm batchnorm bn_fw bn_bw rms_norm rmsnorm group_norm groupnorm "
     "instance_norm rowwisemoments gammabeta"},
    {Role::softmax, "softmax"},
    {Role::pooling, "max_pool avg_pool average_pool pooling maxpool avgpool"},
    {Role::convolution,
     "convol conv1d conv2d conv3d conv_ fprop ^dgrad ^wgrad dgrad_optimized wgrad_optimized "
     "dgrad_analytic wgrad_analytic scudnn hcudnn 884cudnn 1688cudnn "
     "16816cudnn winograd im2col col2im vol2col 2col fft2d_ miopensp3 igemm_"},
    {Role::matmul, "gemm gemv matmul nvjet cijk_ bmm_ splitkreduce reducesplitk dot_kernel"},
    {Role::random, "distribution_ dropout philox curand randperm threefry"},
    {Role::sort, "sort topk"},
    {Role::indexing, "index indices gather scatter embedding bucketize"},
    {Role::reduction, "reduc scan cumsum lpnorm nll_loss nllcriterion _sum_"},
    {Role::elementwise,
     "elementwise pointwise eigenmetakernel multi_tensor_apply quant act_and_mul biasnhwc biasnchw "
     "_gpu_dt_ scalepackedtensor"},
});

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

/// A name in lower case and with XLA's hyphens as underscores, and where its words begin.
class Spelling {
 public:
  explicit Spelling(std::string name) : original_(std::move(name)), text_(original_) {
    for (char& c : text_) c = is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c == '-' ? '_' : c;
  }

  [[nodiscard]] std::string_view text() const { return text_; }

  /// Without the number that XLA gives an instruction, as in "send.3".
  [[nodiscard]] std::string_view stem() const {
    return text().substr(0, text_.find_last_not_of("0123456789._") + 1);
  }

  [[nodiscard]] bool has_any(std::string_view parts) const {
    while (!parts.empty()) {
      const std::string_view part = parts.substr(0, parts.find(' '));
      if (part.starts_with('^') ? has_word(part.substr(1)) : contains(text_, part)) return true;
      parts.remove_prefix(std::min(part.size() + 1, parts.size()));
    }
    return false;
  }

 private:
  [[nodiscard]] bool has_word(std::string_view start) const {
    for (size_t at = text_.find(start); at != std::string::npos; at = text_.find(start, at + 1)) {
      if (at == 0 || !is_lower(text_[at - 1])) return true;
      if (is_upper(original_[at]) && (is_lower(original_[at - 1]) || is_lower(original_[at + 1])))
        return true;
    }
    return false;
  }

  std::string original_;
  std::string text_;
};

/// Compilers name a kernel after the operations around it, which it need not perform: one that
/// mentions a collective only prepares its buffer.
Role class_of_generated(const Spelling& name) {
  const std::string_view text = name.text();
  if (text.starts_with("triton_tem_"))
    return contains(text, "flex_attention") ? Role::attention : Role::matmul;
  const bool is_inductors = starts_with_any(text, {"triton_poi_", "triton_red_", "triton_per_",
                                                   "triton_for_", "triton__", "cpp_fused"}) ||
                            (text.starts_with("triton_") && contains(text, "_fused_")) ||
                            text == "triton_";
  const bool is_xlas = name.stem() == "fusion" || (starts_with_any(text, {"loop_", "input_"}) &&
                                                   name.stem().ends_with("_fusion"));
  return is_inductors || is_xlas ? Role::fused : Role::none;
}

/// Names as common as "dispatch" or "send" count only in a library's namespace, or from XLA.
bool is_plainly_named_collective(std::string_view full_name, const Spelling& name) {
  constexpr auto kInstructions = std::to_array<std::string_view>(
      {"send", "send_done", "recv", "recv_done", "psum", "psum_invariant", "psum_scatter", "pmax",
       "pmin", "ppermute", "pbroadcast"});
  const bool is_instruction = full_name.starts_with('%') || contains_any(full_name, {".", "-"});
  if (is_instruction && std::ranges::count(kInstructions, name.stem()) > 0) return true;
  if (contains_any(full_name, {"deep_ep", "hybrid_ep"})) {
    return name.has_any("dispatch combine notify barrier clean_low_latency device_sync") &&
           !name.has_any("layout epilogue prologue");
  }
  return contains(full_name, "symmetric_memory") && name.has_any("barrier _signal");
}

}  // namespace

Role kernel_class(std::string_view name) {
  // The types in a full signature mention every class.
  const Spelling readable(readable_kernel_name(name));
  if (const Role role = class_of_generated(readable); role != Role::none) return role;
  if (is_plainly_named_collective(name, readable)) return Role::communication;
  const auto found = std::ranges::find_if(
      kKernelRules, [&](const KernelRule& rule) { return readable.has_any(rule.parts); });
  if (found != kKernelRules.end()) return found->role;
  if (contains(name, "cask_cudnn")) return Role::convolution;
  if (contains(name, "cublas")) return Role::matmul;
  return starts_with_any(readable.text(), {"wrapped_", "fused_"}) ? Role::fused : Role::none;
}

}  // namespace gapscope::frameworks
