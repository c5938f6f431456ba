#include "analyzers/report/run_saving.h"

#include <algorithm>
#include <vector>

#include "base/numbers.h"

namespace gapscope::analyzers {

void add_savings_outside_steady_state(const Rank& rank, Findings& findings) {
  const Trace& trace = rank.timeline.trace();
  std::vector<Interval> interludes;
  interludes.reserve(rank.steps.interludes.size());
  for (const Interlude& interlude : rank.steps.interludes) interludes.push_back(interlude.at);
  if (interludes.empty()) return;
  for (Finding& finding : findings.ranked) {
    int64_t steady = 0;
    int64_t in_steady_interludes = 0;
    int64_t outside = 0;
    for (const Sample& sample : rank.timeline.samples(rank.steps.thread)) {
      const Frame& line = trace.frames[trace.stacks[sample.stack].user_frame];
      if (line.line != finding.place.line || trace.strings[line.file] != finding.place.file ||
          category_of(sample.activity) != finding.category)
        continue;
      const int64_t in_interlude = !any_holds(interludes, sample.time_ns) ? 0 : 1;
      steady += rank.steady.holds(sample.time_ns) ? 1 : 0;
      if (rank.steps.run.holds(sample.time_ns))
        (rank.steady.holds(sample.time_ns) ? in_steady_interludes : outside) += in_interlude;
    }
    // A first call's compiling is needed, whatever later ones do.
    if (finding.category != Category::compile && 10 * in_steady_interludes >= 9 * steady)
      finding.outside_ns = finding.saved_ns.expected * ratio(outside, steady);
  }
}

}  // namespace gapscope::analyzers
