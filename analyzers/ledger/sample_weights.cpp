#include "analyzers/ledger/sample_weights.h"

#include <vector>

#include "analyzers/timeline/nearby_samples.h"
#include "base/numbers.h"

namespace gapscope::analyzers {
namespace {

/// The slowest kernel tick is 10 ms.
constexpr int64_t kMostCpuPerSampleNs = 25 * kMillisecondNs;
/// Blocked threads are looked at every 4 ms or so, and less often on a crowded machine.
constexpr int64_t kMostBlockedPerSampleNs = 12 * kMillisecondNs;

}  // namespace

SampleWeights sample_weights(const Timeline& timeline, TrackId thread, Interval range) {
  int64_t running = 0;
  int64_t blocked = 0;
  for (const Sample& sample : timeline.samples(thread)) {
    if (range.holds(sample.time_ns)) ++(sample.blocked ? blocked : running);
  }
  const std::optional<ThreadClock> clocks = timeline.clocks_over(thread, range);
  if (!clocks || clocks->time_ns <= 0 || clocks->cpu_ns > (running + 2) * kMostCpuPerSampleNs)
    return {};

  // Time off the CPU that no blocked sample bears out was taken by the hypervisor. Like time in the
  // run queue, it belongs to the code that was held up.
  int64_t blocked_ns =
      std::max<int64_t>(0, clocks->time_ns - clocks->cpu_ns - clocks->run_queue_ns);
  // Other threads are not sampled through long idle spells.
  if (timeline.is_main(thread) || blocked == 0)
    blocked_ns = std::min(blocked_ns, blocked * kMostBlockedPerSampleNs);
  const int64_t running_ns = clocks->time_ns - blocked_ns;
  return {ratio(running_ns, running), ratio(std::max(blocked_ns, blocked), blocked),
          running == 0 ? ratio(running_ns, blocked) : 0};
}

SampleWeights nominal_weights(const Timeline& timeline, ProcessId process) {
  constexpr int64_t kBlockedSpacingNs = 4 * kMillisecondNs;
  std::vector<int64_t> spacings_ns;
  bool has_samples = false;
  for (const TrackId thread : timeline.threads(process)) {
    const std::span<const Sample> samples = timeline.samples(thread);
    has_samples = has_samples || !samples.empty();
    for (size_t i = 1; i < samples.size(); ++i) {
      const int64_t time_ns = samples[i].time_ns;
      if (time_ns == samples[i - 1].time_ns) continue;
      const int64_t spacing_ns =
          (time_ns - samples[i - 1].time_ns) / std::ssize(samples_in(samples, time_ns, time_ns));
      if (!samples[i].blocked && !samples[i - 1].blocked && spacing_ns < kMostCpuPerSampleNs)
        spacings_ns.push_back(spacing_ns);
    }
  }
  if (!has_samples) return {};
  const int64_t tick_ns =
      spacings_ns.empty() ? kBlockedSpacingNs : std::max<int64_t>(1, median(spacings_ns));
  return {static_cast<double>(tick_ns), kBlockedSpacingNs};
}

}  // namespace gapscope::analyzers
