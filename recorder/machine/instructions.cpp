#include "recorder/machine/instructions.h"

#include <cpuid.h>

#include <array>
#include <cstring>

#include "base/text.h"

namespace gapscope::recorder {
namespace {

/// eax, ebx, ecx and edx; zeros for a leaf that the CPU lacks.
std::array<uint32_t, 4> cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  std::array<uint32_t, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]);
  return words;
}

std::string brand_name() {
  const std::array leaves = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004)};
  std::string name(sizeof(leaves), '\0');
  std::memcpy(name.data(), leaves.data(), name.size());
  name.resize(std::strlen(name.c_str()));
  name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
  return printable(name);
}

int widest_vector_bits() {
  if (__builtin_cpu_supports("avx512f")) return 512;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 256 : 128;
}

}  // namespace

const CpuModel& cpu_model() {
  constexpr uint32_t kAvx512Bfloat16 = 1U << 5U;
  constexpr uint32_t kAmxBfloat16 = 1U << 22U;
  static const CpuModel model{
      brand_name(), cpuid(1)[0], widest_vector_bits(),
      (cpuid(7, 1)[0] & kAvx512Bfloat16) != 0 || (cpuid(7)[3] & kAmxBfloat16) != 0};
  return model;
}

// clang-format off
// Fourteen chains hide the latency of two units on every CPU.
#define GAPSCOPE_EACH_CHAIN(lines) ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n" lines "\n.endr\n"

#define GAPSCOPE_FUSED_LOOP(width)                                                  \
  "vbroadcastss %1, %%" width "14\n"                                                \
  "vbroadcastss %1, %%" width "15\n"                                                \
  GAPSCOPE_EACH_CHAIN("vmovaps %%" width "14, %%" width "\\i")                      \
  ".p2align 5\n1:\n"                                                                \
  GAPSCOPE_EACH_CHAIN("vfmadd231ps %%" width "14, %%" width "15, %%" width "\\i")   \
  "dec %0\n jnz 1b\n vzeroupper"

#define GAPSCOPE_UNFUSED_LOOP                                                       \
  "movss %1, %%xmm14\n shufps $0, %%xmm14, %%xmm14\n"                               \
  GAPSCOPE_EACH_CHAIN("movaps %%xmm14, %%xmm\\i")                                   \
  ".p2align 5\n1:\n"                                                                \
  GAPSCOPE_EACH_CHAIN("mulps %%xmm14, %%xmm\\i\n addps %%xmm14, %%xmm\\i")          \
  "dec %0\n jnz 1b"

#define GAPSCOPE_COPY_LOOP(move, vector, offsets)                                   \
  ".p2align 5\n1:\n"                                                                \
  ".irp at," offsets "\n"                                                           \
  move " \\at(%1,%0), %%" vector "\n"                                               \
  move " %%" vector ", \\at(%2,%0)\n"                                               \
  ".endr\n"                                                                         \
  "add $128, %0\n jnz 1b\n"
// clang-format on

#define GAPSCOPE_CLOBBERS                                                                        \
  "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
      "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

double run_multiply_adds(int64_t rounds) {
  constexpr int kChains = 14;
  const int bits = cpu_model().vector_bits;
  const int64_t elements = rounds * kChains * (bits / 32);
  const float one = 1;
  if (bits == 512) {  // NOLINT(bugprone-branch-clone): the assembly differs
    asm volatile(GAPSCOPE_FUSED_LOOP("zmm") : "+r"(rounds) : "m"(one) : GAPSCOPE_CLOBBERS);
  } else if (bits == 256) {
    asm volatile(GAPSCOPE_FUSED_LOOP("ymm") : "+r"(rounds) : "m"(one) : GAPSCOPE_CLOBBERS);
  } else {
    asm volatile(GAPSCOPE_UNFUSED_LOOP : "+r"(rounds) : "m"(one) : GAPSCOPE_CLOBBERS);
  }
  return 2 * static_cast<double>(elements);
}

void copy_plainly(const std::byte* from, std::byte* to, size_t bytes) {
  int64_t offset = -static_cast<int64_t>(bytes);
  from += bytes;
  to += bytes;
  const int bits = cpu_model().vector_bits;
  if (bits == 512) {  // NOLINT(bugprone-branch-clone): the assembly differs
    asm volatile(GAPSCOPE_COPY_LOOP("vmovups", "zmm0", "0,64") "vzeroupper"
                 : "+&r"(offset)
                 : "r"(from), "r"(to)
                 : "memory", GAPSCOPE_CLOBBERS);
  } else if (bits == 256) {
    asm volatile(GAPSCOPE_COPY_LOOP("vmovups", "ymm0", "0,32,64,96") "vzeroupper"
                 : "+&r"(offset)
                 : "r"(from), "r"(to)
                 : "memory", GAPSCOPE_CLOBBERS);
  } else {
    asm volatile(GAPSCOPE_COPY_LOOP("movups", "xmm0", "0,16,32,48,64,80,96,112")
                 : "+&r"(offset)
                 : "r"(from), "r"(to)
                 : "memory", GAPSCOPE_CLOBBERS);
  }
}

#undef GAPSCOPE_EACH_CHAIN
#undef GAPSCOPE_FUSED_LOOP
#undef GAPSCOPE_UNFUSED_LOOP
#undef GAPSCOPE_COPY_LOOP
#undef GAPSCOPE_CLOBBERS

void evict(const std::byte* begin, size_t bytes) {
  constexpr size_t kLineBytes = 64;
  static const bool is_quick = (cpuid(7)[1] & bit_CLFLUSHOPT) != 0;
  for (size_t at = 0; is_quick && at < bytes; at += kLineBytes)
    asm volatile("clflushopt (%0)" : : "r"(begin + at) : "memory");
}

}  // namespace gapscope::recorder
