#include "analyzers/ledger/awaited_work.h"

#include "analyzers/ledger/category.h"
#include "analyzers/numbers.h"
#include "analyzers/timeline/merge_runs.h"

namespace gapscope {
namespace {

/// A sample stands for the time around it: a little over half of the usual 4 ms between two.
constexpr int64_t kReachNs = 2500 * kMicrosecondNs;

const Sample* sample_around(std::span<const Sample> samples, int64_t time_ns) {
  const auto found = std::ranges::lower_bound(samples, time_ns - kReachNs, {}, &Sample::time_ns);
  return found != samples.end() && found->time_ns <= time_ns + kReachNs ? &*found : nullptr;
}

/// The samples of one kernel tick, on all cores.
constexpr int64_t kOneMomentNs = 400 * kMicrosecondNs;
constexpr int64_t kWorkingReachNs = 2 * kReachNs;
/// A pool that has not been seen to run for this long tells nothing.
constexpr int64_t kPoolReachNs = 50 * kMillisecondNs;

bool is_frameworks(Activity activity) {
  const Category category = category_of(activity);
  return category == Category::compute || category == Category::framework_overhead;
}

bool is_overhead(const Sample& sample) {
  return category_of(sample.activity) == Category::framework_overhead;
}

/// A pool's thread runs the framework with no line of the program's above it.
bool is_pooled(std::span<const Sample> samples) {
  return std::ranges::any_of(samples, [](const Sample& sample) {
    return !is_set(sample.stack) &&
           (is_frameworks(sample.activity) || sample.activity == Activity::data_loading);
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

}  // namespace

AwaitedWork::AwaitedWork(const Timeline& timeline, TrackId thread) {
  const Trace& trace = timeline.trace();
  for (const TrackId other : trace.tracks.ids()) {
    const ProcessId process = trace.tracks[other].process;
    const bool is_fellow = process == trace.tracks[thread].process;
    if (other == thread || (!is_fellow && trace.processes[process].role != ProcessRole::worker)) {
      continue;
    }
    const bool in_pool = is_fellow && is_pooled(timeline.samples(other));
    for (const Sample& sample : timeline.samples(other)) {
      if (in_pool && sample.activity == Activity::data_loading) {
        (is_set(sample.stack) ? pipelines_python_ : pool_loading_).push_back(sample);
      } else if (in_pool && !sample.blocked &&
                 (is_set(sample.stack) || sample.activity != Activity::user_native)) {
        pool_moments_.push_back(sample);
      }
      if (!is_set(trace.stacks[sample.stack].user_frame)) continue;
      if (is_fellow && !sample.blocked) of_threads_.push_back(sample);
      if (!is_fellow && sample.activity == Activity::data_loading) of_workers_.push_back(sample);
    }
  }
  merge_runs_by(of_threads_, &Sample::time_ns);
  merge_runs_by(of_workers_, &Sample::time_ns);
  merge_runs_by(pipelines_python_, &Sample::time_ns);
  merge_runs_by(pool_loading_, &Sample::time_ns);
  merge_runs_by(pool_moments_, &Sample::time_ns);
  pool_moments_ = moments_of(pool_moments_, timeline.samples(thread));
}

Sample AwaitedWork::behind_pool(Sample sample) const {
  const Sample* other = nearest_sample(pool_moments_, sample.time_ns);
  const bool is_working = other != nullptr && !is_overhead(*other) &&
                          std::abs(other->time_ns - sample.time_ns) <= kWorkingReachNs;
  // An input pipeline's Python may be working ahead, so it counts only if nothing else is going on.
  const Sample* pipeline = sample_around(pipelines_python_, sample.time_ns);
  if (const Sample* loading = sample_around(pool_loading_, sample.time_ns)) {
    other = pipeline != nullptr ? pipeline : loading;
  } else if (pipeline != nullptr && !is_working) {
    other = pipeline;
  }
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
