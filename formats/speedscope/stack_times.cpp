#include "formats/speedscope/stack_times.h"

#include <algorithm>
#include <utility>

#include "base/interval.h"
#include "base/numbers.h"
#include "trace/model/left_out.h"

namespace gapscope::formats {
namespace {

/// A thread that runs is sampled often, so a far longer gap is a stop or a wait that none saw.
constexpr int64_t kMostUsualGaps = 10;

std::vector<Interval> ended_pauses_of(const Trace& trace) {
  std::vector<Interval> pauses;
  if (!has_pauses(trace)) return pauses;
  for (const Event& event : trace.events) {
    if (trace.kind(event) == EventKind::call && trace.name(event.label) == kPauseName)
      pauses.push_back({event.start_ns, event.end_ns()});
  }
  return union_of(std::move(pauses));
}

void weigh_by_spacing(std::vector<StackTime>& samples, std::span<const Interval> pauses) {
  std::ranges::stable_sort(samples, {}, &StackTime::start_ns);
  // The rows of one sample that stands for several.
  samples.erase(std::ranges::unique(samples, {}, &StackTime::start_ns).begin(), samples.end());
  std::vector<int64_t> gaps_ns;
  gaps_ns.reserve(samples.size());
  for (size_t i = 1; i < samples.size(); ++i) {
    const Interval gap{samples[i - 1].start_ns, samples[i].start_ns};
    gaps_ns.push_back(gap.duration_ns() - covered_ns(pauses, gap));
  }
  const int64_t usual_ns = gaps_ns.empty() ? kMillisecondNs : std::max<int64_t>(1, median(gaps_ns));
  for (size_t i = 0; i < gaps_ns.size(); ++i) {
    // A gap beside a blocked sample is part of that wait.
    StackTime& owner = samples[!samples[i].blocked && samples[i + 1].blocked ? i + 1 : i];
    const bool is_unseen = !owner.blocked && gaps_ns[i] / kMostUsualGaps > usual_ns;
    owner.duration_ns += is_unseen ? usual_ns : gaps_ns[i];
  }
  for (StackTime& sample : samples) {
    if (sample.duration_ns == 0) sample.duration_ns = usual_ns;
  }
}

std::vector<StackTime> innermost_stretches(std::vector<const Event*>& events) {
  std::ranges::stable_sort(events, {}, [](const Event* event) {
    return std::pair(event->start_ns, -event->duration_ns);
  });
  std::vector<StackTime> stretches;
  std::vector<const Event*> open;
  int64_t now_ns = -kTimeLimitNs;
  const auto advance = [&](int64_t to_ns) {
    while (!open.empty() && now_ns < to_ns) {
      const int64_t until_ns = std::min(to_ns, open.back()->end_ns());
      if (until_ns > now_ns) stretches.push_back({now_ns, until_ns - now_ns, open.back()->stack});
      now_ns = std::max(now_ns, until_ns);
      if (open.back()->end_ns() <= now_ns) open.pop_back();
    }
    now_ns = to_ns;
  };
  for (const Event* event : events) {
    advance(event->start_ns);
    open.push_back(event);
  }
  advance(INT64_MAX);
  return stretches;
}

}  // namespace

StackTimes sampled_stack_times(const Trace& trace) {
  StackTimes threads;
  bool has_stack = false;
  for (const Sample& sample : trace.samples) {
    const StackId stack = is_set(sample.stack) ? sample.stack : sample.native_stack;
    has_stack = has_stack || is_set(stack);
    threads[sample.track].push_back({sample.time_ns, 0, stack, sample.blocked});
  }
  if (!has_stack) return {};
  const std::vector<Interval> pauses = ended_pauses_of(trace);
  for (auto& [track, samples] : threads) weigh_by_spacing(samples, pauses);
  return threads;
}

StackTimes traced_stack_times(const Trace& trace, EventKind kind) {
  std::map<TrackId, std::vector<const Event*>> events;
  for (const Event& event : trace.events) {
    if (trace.kind(event) == kind && is_set(event.stack) && event.duration_ns > 0)
      events[event.track].push_back(&event);
  }
  StackTimes threads;
  for (auto& [track, own] : events) threads[track] = innermost_stretches(own);
  return threads;
}

}  // namespace gapscope::formats
