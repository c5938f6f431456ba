#include "analyzers/ledger/pool.h"

#include "analyzers/results/category.h"
#include "analyzers/timeline/nearby_samples.h"

namespace gapscope::analyzers {
namespace {

/// A pool that is seen to run twice within this time has not stopped between.
constexpr int64_t kUnbrokenRunNs = 4 * kSampleReachNs;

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
    return is_overhead(sample) || category_of(sample.activity) == Category::compute ||
           sample.activity == Activity::data_loading;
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
    return !std::ranges::all_of(
        samples_in(waiter, moment.time_ns - kOneMomentNs, moment.time_ns + kOneMomentNs),
        &Sample::blocked);
  });
  return moments;
}

}  // namespace

Pool::Pool(const Timeline& timeline, TrackId waiter)
    : timeline_(&timeline), waiter_(timeline.samples(waiter)) {
  for (const TrackId thread : timeline.threads(timeline.trace().tracks[waiter].process)) {
    if (thread != waiter && is_pooled(timeline.trace(), timeline.samples(thread)))
      add_thread(thread);
  }
  merge_runs_by(generators_, &Sample::time_ns);
  merge_runs_by(work_, &Sample::time_ns);
  work_ = moments_of(work_, waiter_);
  batch_waits_ = union_of(std::move(batch_waits_));
}

void Pool::add_thread(TrackId thread) {
  threads_.push_back(thread);
  for (const Sample& sample : timeline_->samples(thread)) {
    if (sample.blocked) continue;
    if (sample.activity != Activity::data_loading) {
      if (is_set(sample.stack) || sample.activity != Activity::user_native) work_.push_back(sample);
    } else if (is_set(sample.stack)) {
      generators_.push_back(sample);
    } else {
      batch_waits_.push_back({sample.time_ns - kSampleReachNs, sample.time_ns + kSampleReachNs});
    }
  }
  std::vector<PoolStall> callbacks;
  for (const PoolStall& stall : stalls_of(thread)) {
    if (is_set(stall.sample.stack)) {
      callbacks.push_back(stall);
    } else {
      batch_waits_.push_back(stall.at);
    }
  }
  if (!callbacks.empty()) blocked_callbacks_.push_back(std::move(callbacks));
}

/// A pool's thread is only sampled as blocked once it has not run since the look before. So a stall
/// begins a look before its first sample, and a look that has none ends it.
std::vector<PoolStall> Pool::stalls_of(TrackId thread) const {
  std::vector<PoolStall> stalls;
  bool is_stalled = false;
  for (const Sample& sample : timeline_->samples(thread)) {
    const bool was_stalled = std::exchange(
        is_stalled,
        sample.blocked && (is_set(sample.stack) || sample.activity == Activity::data_loading));
    if (!is_stalled) continue;
    Interval at{sample.time_ns - kOneMomentNs, sample.time_ns + kOneMomentNs};
    const bool goes_on = was_stalled && stalls.back().sample.stack == sample.stack;
    const int64_t since_ns = goes_on ? stalls.back().at.end_ns : at.start_ns - kLongestLookNs;
    const auto looks = samples_in(waiter_, since_ns, at.start_ns);
    const auto look_before =
        std::find_if(looks.rbegin(), looks.rend(), [](const Sample& look) { return look.blocked; });
    if (look_before != looks.rend()) {
      at.start_ns = std::max(look_before->time_ns, at.start_ns - kLongestLookNs);
    } else if (goes_on) {
      stalls.back().at.cover(at);
      continue;
    }
    stalls.push_back({at, sample});
  }
  return stalls;
}

const Sample* Pool::nearest_work(int64_t time_ns) const { return nearest_sample(work_, time_ns); }

bool Pool::runs_at(int64_t time_ns) const {
  if (sample_around(work_, time_ns) != nullptr) return true;
  const auto after = std::ranges::lower_bound(work_, time_ns, {}, &Sample::time_ns);
  return after != work_.begin() && after != work_.end() &&
         after->time_ns - std::prev(after)->time_ns <= kUnbrokenRunNs;
}

bool Pool::is_queued_at(int64_t time_ns) const {
  return std::ranges::any_of(threads_, [&](TrackId thread) {
    const auto clocks = timeline_->clocks_over(thread, {time_ns, time_ns + kSampleReachNs});
    return clocks && 2 * clocks->run_queue_ns > kSampleReachNs;
  });
}

bool Pool::awaits_batch_at(int64_t time_ns) const { return any_holds(batch_waits_, time_ns); }

const Sample* Pool::generator_at(int64_t time_ns) const {
  return sample_around(generators_, time_ns);
}

std::vector<const PoolStall*> Pool::blocked_callbacks_at(int64_t time_ns) const {
  std::vector<const PoolStall*> found;
  for (const std::vector<PoolStall>& stalls : blocked_callbacks_) {
    const auto stall = std::ranges::upper_bound(
        stalls, time_ns, {}, [](const PoolStall& each) { return each.at.end_ns; });
    if (stall != stalls.end() && stall->at.holds(time_ns)) found.push_back(&*stall);
  }
  return found;
}

}  // namespace gapscope::analyzers
