#include "frameworks/julia/julia.h"

#include <array>

namespace gapscope::frameworks {
namespace {

/// All its code is compiled, so that a sample in native code is no sign of work on whole arrays.
constexpr std::string_view kSlowCodeAdvice =
    "Look for globals and unstable types with @code_warntype, or do it on other threads if it "
    "shares no data with the step that runs meanwhile.";

constexpr auto kAdvice = std::to_array<Advice>({
    {FindingKind::tiny_operators, "Multiply fewer and larger matrices."},
    {FindingKind::slow_user_code, kSlowCodeAdvice},
    {FindingKind::slow_user_code, kSlowCodeAdvice, Situation::vectorized},
    {FindingKind::gc_pauses,
     "Allocate less: keep buffers between steps, and work in place with mul!, .= and @views where "
     "nothing needs the old values. The result of mul! must not be one of its inputs."},
    {FindingKind::too_many_threads,
     "Use fewer threads, unless other parts of the run have large products: "
     "BLAS.set_num_threads(1)."},
});

}  // namespace

Signs Julia::signs_in(const Trace& trace) const {
  const bool runs =
      has_frame(trace, [](Owner, std::string_view file) { return file.ends_with(".jl"); });
  return {.by_frames = runs ? Confidence::slight : Confidence::none};
}

std::span<const Advice> Julia::advice() const { return kAdvice; }

Compiler Julia::compiler() const { return {.has_eager_code = false}; }

}  // namespace gapscope::frameworks
