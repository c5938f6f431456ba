#include "analyzers/ledger/executor_waits.h"

#include "base/numbers.h"
#include "trace/model/cpu_executor.h"

namespace gapscope::analyzers {
namespace {

int64_t kernel_samples(const Timeline& timeline, std::span<const TrackId> threads, bool blocked) {
  int64_t count = 0;
  for (const TrackId thread : threads) {
    count += std::ranges::count_if(timeline.samples(thread), [&](const Sample& sample) {
      return sample.activity == Activity::kernel && sample.blocked == blocked;
    });
  }
  return count;
}

}  // namespace

ExecutorWaits::ExecutorWaits(const Timeline& timeline, TrackId thread) : trace_(&timeline.trace()) {
  const ProcessId process = trace_->tracks[thread].process;
  if (timeline.has_gpu(process)) {
    awaits_only_gpu_ = 2 * kernel_samples(timeline, timeline.threads(process), false) <
                       kernel_samples(timeline, {&thread, 1}, true);
    return;
  }
  if (timeline.streams(process).empty()) return;
  std::vector<Interval> work;
  for (const TrackId stream : timeline.streams(process)) {
    for (const EventIndex event : timeline.events(stream)) work.push_back(timeline.interval(event));
  }
  work = union_of(std::move(work));
  int64_t counted_until_ns = INT64_MIN;
  for (const EventIndex event : timeline.events(thread)) {
    const Interval wait = timeline.interval(event);
    if (timeline.label(event).role != Role::synchronize || wait.start_ns < counted_until_ns ||
        covered_ns(timeline.windows(process), wait) < wait.duration_ns()) {
      continue;
    }
    counted_until_ns = wait.end_ns;
    const int64_t work_ns = covered_ns(work, wait);
    const int64_t handover_ns = std::min(wait.duration_ns() - work_ns, kLongestHandoverNs);
    Parts& parts = lines_[line_of(timeline.call_site(event).site)];
    parts.work_ns += work_ns;
    parts.handover_ns += handover_ns;
    parts.unseen_ns += wait.duration_ns() - work_ns - handover_ns;
  }
}

ExecutorWaits::Line ExecutorWaits::line_of(FrameId site) const {
  return {trace_->frames[site].file, trace_->frames[site].line};
}

double ExecutorWaits::handover_share(FrameId site, bool in_window) const {
  if (awaits_only_gpu_) return 1;
  const auto found = lines_.find(line_of(site));
  if (found == lines_.end() || found->second.work_ns == 0) return 0;
  const auto [work_ns, handover_ns, unseen_ns] = found->second;
  // In a window, the recorded work has been taken out of the wait already.
  return ratio(handover_ns, handover_ns + unseen_ns + (in_window ? 0 : work_ns));
}

}  // namespace gapscope::analyzers
