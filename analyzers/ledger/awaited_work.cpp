#include "analyzers/ledger/awaited_work.h"

#include "analyzers/ledger/category.h"
#include "analyzers/numbers.h"
#include "analyzers/timeline/merge_runs.h"

namespace gapscope {
namespace {

/// A sample stands for the time around it: a little over half of the usual 4 ms between two.
constexpr int64_t kReachNs = 2500 * kMicrosecondNs;

const Sample* sample_around(std::span<const Sample> samples, int64_t time_ns,
                            int64_t reach_ns = kReachNs) {
  const auto found = std::ranges::lower_bound(samples, time_ns - reach_ns, {}, &Sample::time_ns);
  return found != samples.end() && found->time_ns <= time_ns + reach_ns ? &*found : nullptr;
}

/// The samples of one kernel tick, on all cores.
constexpr int64_t kOneMomentNs = 400 * kMicrosecondNs;
/// Between two looks at the blocked threads, on a crowded machine.
constexpr int64_t kLongestLookNs = 12 * kMillisecondNs;
/// A pool that is seen to run twice within this time has not stopped between.
constexpr int64_t kUnbrokenRunNs = 4 * kReachNs;
/// A pool that has not been seen to run for this long tells nothing.
constexpr int64_t kPoolReachNs = 50 * kMillisecondNs;

bool is_frameworks(Activity activity) {
  const Category category = category_of(activity);
  return category == Category::compute || category == Category::framework_overhead;
}

bool is_overhead(const Sample& sample) {
  return category_of(sample.activity) == Category::framework_overhead;
}

Owner outermost_owner(const Trace& trace, StackId stack) {
  while (is_set(trace.stacks[stack].caller)) stack = trace.stacks[stack].caller;
  return trace.frames[trace.stacks[stack].frame].owner;
}

/// A pool's thread runs the framework with no line of the program's above it. One that only calls
/// back into Python may never be caught outside it.
bool is_pooled(const Trace& trace, std::span<const Sample> samples) {
  return std::ranges::any_of(samples, [&](const Sample& sample) {
    if (is_set(sample.stack)) return outermost_owner(trace, sample.stack) == Owner::framework;
    return is_frameworks(sample.activity) || sample.activity == Activity::data_loading;
  });
}

/// One sample for each moment at which the pool ran and `waiter` did not. While any thread does
/// real work, the overhead and the spinning of the others cost nothing.
std::vector<Sample> moments_of(std::span<const Sample> pool, std::span<const Sample> waiter) {
  std::vector<Sample> moments;
  for (const Sample& sample : pool) {
    if (moments.empty() || sample.time_ns - moments.back().time_ns > kOneMomentNs) {
      moments.push_back(sample);
    } else if (is_overhead(moments.back()) && !is_overhead(sample)) {
      moments.back() = sample;
    }
  }
  std::erase_if(moments, [&](const Sample& moment) {
    auto own =
        std::ranges::lower_bound(waiter, moment.time_ns - kOneMomentNs, {}, &Sample::time_ns);
    for (; own != waiter.end() && own->time_ns <= moment.time_ns + kOneMomentNs; ++own) {
      if (!own->blocked) return true;
    }
    return false;
  });
  return moments;
}

const Sample* nearest_sample(std::span<const Sample> samples, int64_t time_ns) {
  const auto after = std::ranges::lower_bound(samples, time_ns, {}, &Sample::time_ns);
  const Sample* nearest = after != samples.end() ? &*after : nullptr;
  if (after != samples.begin() &&
      (nearest == nullptr || time_ns - std::prev(after)->time_ns < nearest->time_ns - time_ns)) {
    nearest = &*std::prev(after);
  }
  return nearest;
}

bool runs_at(std::span<const Sample> moments, int64_t time_ns) {
  if (sample_around(moments, time_ns) != nullptr) return true;
  const auto after = std::ranges::lower_bound(moments, time_ns, {}, &Sample::time_ns);
  return after != moments.begin() && after != moments.end() &&
         after->time_ns - std::prev(after)->time_ns <= kUnbrokenRunNs;
}

}  // namespace

AwaitedWork::AwaitedWork(const Timeline& timeline, TrackId thread)
    : own_(timeline.samples(thread)) {
  const Trace& trace = timeline.trace();
  for (const TrackId other : trace.tracks.ids()) {
    const ProcessId process = trace.tracks[other].process;
    const bool is_fellow = process == trace.tracks[thread].process;
    if (other == thread || (!is_fellow && trace.processes[process].role != ProcessRole::worker)) {
      continue;
    }
    const bool in_pool = is_fellow && is_pooled(trace, timeline.samples(other));
    for (const Sample& sample : timeline.samples(other)) {
      if (in_pool) add_pooled(sample);
      if (!is_set(trace.stacks[sample.stack].user_frame)) continue;
      if (is_fellow && !sample.blocked) of_threads_.push_back(sample);
      if (!is_fellow && sample.activity == Activity::data_loading) of_workers_.push_back(sample);
    }
  }
  merge_runs_by(of_threads_, &Sample::time_ns);
  merge_runs_by(of_workers_, &Sample::time_ns);
  merge_runs_by(callbacks_, &Sample::time_ns);
  merge_runs_by(pool_loading_, &Sample::time_ns);
  merge_runs_by(pool_moments_, &Sample::time_ns);
  pool_moments_ = moments_of(pool_moments_, own_);
}

void AwaitedWork::add_pooled(const Sample& sample) {
  const bool loads = sample.activity == Activity::data_loading;
  if (is_set(sample.stack)) {
    (loads || sample.blocked ? callbacks_ : pool_moments_).push_back(sample);
  } else if (loads) {
    pool_loading_.push_back(sample);
  } else if (!sample.blocked && sample.activity != Activity::user_native) {
    pool_moments_.push_back(sample);
  }
}

const Sample* AwaitedWork::pooled_at(std::span<const Sample> pooled, int64_t time_ns) const {
  if (const Sample* found = sample_around(pooled, time_ns)) return found;
  // A pool's thread is only sampled as blocked once it has not run since the look before.
  const auto next_look = std::ranges::upper_bound(own_, time_ns, {}, &Sample::time_ns);
  if (next_look == own_.end() || !next_look->blocked ||
      next_look->time_ns - time_ns > kLongestLookNs) {
    return nullptr;
  }
  const Sample* found = sample_around(pooled, next_look->time_ns, kOneMomentNs);
  return found != nullptr && found->blocked ? found : nullptr;
}

Sample AwaitedWork::behind_pool(Sample sample) const {
  const Sample* callback = pooled_at(callbacks_, sample.time_ns);
  if (const Sample* loading = pooled_at(pool_loading_, sample.time_ns)) {
    sample.activity = loading->activity;
    if (callback != nullptr) sample.stack = callback->stack;
    return sample;
  }
  // A callback may be loading ahead or waiting for the GIL, so it counts only if nothing else runs.
  const Sample* other = callback != nullptr && !runs_at(pool_moments_, sample.time_ns)
                            ? callback
                            : nearest_sample(pool_moments_, sample.time_ns);
  if (other == nullptr) return sample;
  if (std::abs(other->time_ns - sample.time_ns) > kPoolReachNs) {
    sample.activity = Activity::unknown;
    return sample;
  }
  sample.activity = other->activity;
  if (is_set(other->stack)) sample.stack = other->stack;
  return sample;
}

Sample AwaitedWork::behind(Sample sample) const {
  if (sample.blocked && sample.activity == Activity::framework_unsplit) return behind_pool(sample);
  const Sample* other = nullptr;
  if (sample.activity == Activity::lock) other = sample_around(of_threads_, sample.time_ns);
  if (sample.activity == Activity::data_loading && sample.blocked) {
    other = sample_around(of_workers_, sample.time_ns);
  }
  if (other != nullptr) {
    sample.activity = other->activity;
    sample.stack = other->stack;
  }
  return sample;
}

}  // namespace gapscope
