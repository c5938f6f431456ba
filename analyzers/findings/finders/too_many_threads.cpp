// Operators whose threads take longer to meet than to compute.

#include <fmt/format.h>

#include "analyzers/findings/shared/finder.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "frameworks/native_frames.h"

namespace gapscope::analyzers {
namespace {

/// The pool's own frame may call the C library to wait.
constexpr int kFramesSearched = 3;

bool is_coordinating(const Trace& trace, const Sample& sample) {
  StackId stack = sample.native_stack;
  for (int depth = 0; depth < kFramesSearched && is_set(stack); ++depth) {
    const Frame& frame = trace.frames[trace.stacks[stack].frame];
    const std::string_view library = trace.strings[frame.file];
    if (frameworks::coordinates_threads(library, trace.strings[frame.function])) return true;
    if (library.find("/libc.") == std::string_view::npos) break;
    stack = trace.stacks[stack].caller;
  }
  return false;
}

void find_too_many_threads(FindingContext& context) {
  const Timeline& timeline = context.rank.timeline;
  const Trace& trace = context.trace;
  int64_t helpers = 0;
  for (const TrackId thread : timeline.threads(context.rank.steps.process)) {
    const auto in_pool = [&](const Sample& sample) { return is_coordinating(trace, sample); };
    if (thread != context.rank.steps.thread &&
        std::ranges::any_of(timeline.samples(thread), in_pool))
      ++helpers;
  }
  int64_t coordinating = 0;
  int64_t in_kernels = 0;
  std::map<LineKey, int64_t> coordinating_at;
  for (const Sample& sample : timeline.samples(context.rank.steps.thread)) {
    if (sample.activity != Activity::kernel || !context.what_if.range().holds(sample.time_ns))
      continue;
    ++in_kernels;
    if (!is_coordinating(trace, sample)) continue;
    ++coordinating;
    ++coordinating_at[line_key_of(trace, CallSite{trace.stacks[sample.stack].user_frame})];
  }
  // On one thread the waiting goes, and the helpers' shares of the work come on top of its own.
  const double waiting = ratio(coordinating, in_kernels);
  const double taken_over = (1 - waiting) * static_cast<double>(std::max<int64_t>(helpers, 1));
  if (waiting <= taken_over) return;
  LineKeys line_keys;
  for (const auto& [line_key, samples] : coordinating_at) line_keys.insert(line_key);
  const Estimate gain =
      share_of({waiting - 1.5 * taken_over, waiting - taken_over, waiting - taken_over / 2}, 1);
  context.propose(
      {.kind = FindingKind::too_many_threads,
       .category = Category::compute,
       .line_keys = line_keys,
       .summary = "Operators take longer to start and join their threads than to compute",
       .evidence = {fmt::format("{} of the time in kernels is spent in the thread pool.",
                                percent(waiting))},
       .fix = reducing_host_time(gain, [](const HostCause& cause) {
         return cause.activity == Activity::kernel || cause.activity == Activity::intermediates;
       })});
}

}  // namespace

template <>
Finder finder<FindingKind::too_many_threads>() {
  return {.find = find_too_many_threads,
          .turn = 70,
          .advice =
              "Use fewer threads, unless other parts of the run have large operators: "
              "OMP_NUM_THREADS=1."};
}

}  // namespace gapscope::analyzers
