#include "analyzers/ledger/awaited_work.h"

#include "analyzers/ledger/pool_waits.h"
#include "analyzers/timeline/nearby_samples.h"
#include "base/merge_runs.h"

namespace gapscope::analyzers {

AwaitedWork::AwaitedWork(const Timeline& timeline, TrackId thread)
    : timeline_(&timeline), thread_(thread), signs_(timeline.trace()) {
  const Trace& trace = timeline.trace();
  for (const TrackId other : trace.tracks.ids()) {
    const ProcessId process = trace.tracks[other].process;
    const bool is_fellow = process == trace.tracks[thread].process;
    if (!is_fellow && trace.processes[process].role != ProcessRole::worker) continue;
    for (const Sample& sample : timeline.samples(other)) {
      if (!is_set(trace.stacks[sample.stack].user_frame)) continue;
      if (is_fellow && !sample.blocked) of_threads_.push_back(sample);
      if (!is_fellow && sample.activity == Activity::data_loading) of_workers_.push_back(sample);
    }
  }
  merge_runs_by(of_threads_, &Sample::time_ns);
  merge_runs_by(of_workers_, &Sample::time_ns);
}

const Sample* AwaitedWork::fellow_at(int64_t time_ns) const {
  for (const Sample& near :
       samples_in(of_threads_, time_ns - kSampleReachNs, time_ns + kSampleReachNs)) {
    if (near.track != thread_) return &near;
  }
  return nullptr;
}

Sample AwaitedWork::behind(Sample sample) {
  if (awaits_pool(sample)) {
    const auto [waits, is_new] = pool_waits_.try_emplace(thread_);
    if (is_new) waits->second = explained_pool_waits(*timeline_, thread_);
    return *std::ranges::lower_bound(waits->second, sample.time_ns, {}, &Sample::time_ns);
  }
  const Sample* other = nullptr;
  if (sample.activity == Activity::lock || signs_.awaits_events(sample))
    other = fellow_at(sample.time_ns);
  if (sample.activity == Activity::data_loading && sample.blocked) {
    other = sample_around(of_workers_, sample.time_ns);
  }
  if (other != nullptr) {
    sample.activity = other->activity;
    sample.stack = other->stack;
    // Sampling the work prolongs the wait for it.
    if (!other->blocked) sample.cost_ns = std::max(sample.cost_ns, other->cost_ns);
  }
  return sample;
}

}  // namespace gapscope::analyzers
