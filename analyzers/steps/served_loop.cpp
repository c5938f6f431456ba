#include "analyzers/steps/served_loop.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include "analyzers/steps/generation.h"
#include "analyzers/steps/passes.h"
#include "analyzers/timeline/nearby_samples.h"
#include "analyzers/timeline/stack_signs.h"
#include "base/merge_runs.h"

namespace gapscope::analyzers {
namespace {

constexpr int64_t kLeastIdleSamples = 10;
constexpr int64_t kHalfSpacingNs = 2 * kMillisecondNs;

/// The model's work for each request.
std::vector<Interval> cores_of_requests(const Timeline& timeline, TrackId thread,
                                        std::span<const EventIndex> passes) {
  std::vector<Interval> cores;
  for (const Sequence& sequence : find_sequences(timeline, thread))
    cores.push_back({sequence.prefill.start_ns, sequence.tokens.back().end_ns});
  if (!cores.empty()) return cores;
  std::map<std::pair<LabelId, FrameId>, int64_t> times_ns;
  const auto key_of = [&](EventIndex pass) {
    return std::pair(timeline[pass].label, timeline.call_site(pass).site);
  };
  for (const EventIndex pass : passes) times_ns[key_of(pass)] += timeline[pass].duration_ns;
  const auto costliest =
      std::ranges::max_element(times_ns, {}, [](const auto& row) { return row.second; });
  for (const EventIndex pass : passes) {
    if (key_of(pass) == costliest->first) cores.push_back(timeline.interval(pass));
  }
  return cores;
}

/// The samples of threads that may be preparing a batch: they run, or read a file or a device.
std::vector<Sample> feeding_samples(const Timeline& timeline, ProcessId process,
                                    StackSigns& signs) {
  std::vector<Sample> feeding;
  for (const TrackId thread : timeline.threads(process)) {
    for (const Sample& sample : timeline.samples(thread)) {
      const SignSet all = signs.of(sample.stack);
      const bool listens = all.has(Sign::accepts) || all.has(Sign::receives) ||
                           all.has(Sign::serves) || all.has(Sign::event_loop);
      const bool reads = sample.activity == Activity::io && !listens && !timeline.is_main(thread);
      if (!sample.blocked || reads || sample.activity == Activity::data_loading)
        feeding.push_back(sample);
    }
  }
  merge_runs_by(feeding, &Sample::time_ns);
  return feeding;
}

class ServedLoop {
 public:
  ServedLoop(const Timeline& timeline, TrackId thread, StackSigns& signs)
      : timeline_(&timeline), thread_(thread), signs_(&signs) {}

  /// A loop that waits for a thread which prepares its batches is held up, and not idle. And the
  /// main thread waits for queues and sockets in many a program that is no server.
  bool serves(Interval span, std::span<const Sample> feeding) {
    int64_t idle = 0;
    int64_t fed = 0;
    bool accepts = false;
    for (const Sample& sample : timeline_->samples(thread_)) {
      accepts = accepts || signs_->has(sample, Sign::accepts);
      if (!span.holds(sample.time_ns) || !waits_for_request(sample)) continue;
      const bool other_runs = std::ranges::any_of(
          samples_in(feeding, sample.time_ns - kSampleReachNs, sample.time_ns + kSampleReachNs),
          [&](const Sample& near) { return near.track != thread_; });
      ++(other_runs ? fed : idle);
    }
    return (accepts || !timeline_->is_main(thread_)) && idle >= std::max(fed, kLeastIdleSamples);
  }

  /// The part of `gap` in which the thread waited for a request; else its end.
  Interval idle_in(Interval gap) {
    Interval waits = kNoInterval;
    Interval between = gap;  // the work on either side
    for (const Sample& sample : samples_in(timeline_->samples(thread_), gap.start_ns, gap.end_ns)) {
      if (waits_for_request(sample)) {
        waits.cover({sample.time_ns, sample.time_ns});
        between.end_ns = gap.end_ns;
      } else if (waits == kNoInterval) {
        between.start_ns = sample.time_ns;
      } else {
        between.end_ns = std::min(between.end_ns, sample.time_ns);
      }
    }
    if (waits == kNoInterval) return {gap.end_ns, gap.end_ns};
    const auto margin_ns = [&](int64_t work_ns) {
      return work_ns == gap.start_ns || work_ns == gap.end_ns ? 0 : kHalfSpacingNs;
    };
    waits.cover({between.start_ns + margin_ns(between.start_ns),
                 between.end_ns - margin_ns(between.end_ns)});
    return waits;
  }

 private:
  bool waits_for_request(const Sample& sample) {
    return sample.blocked && sample.activity != Activity::data_loading &&
           (signs_->has(sample, Sign::accepts) || signs_->has(sample, Sign::receives)) &&
           !frameworks::awaits_gil(timeline_->trace(), sample);
  }

  const Timeline* timeline_;
  TrackId thread_;
  StackSigns* signs_;
};

}  // namespace

std::vector<ServedRequest> requests_of_served_loops(const Timeline& timeline, ProcessId process) {
  std::vector<ServedRequest> requests;
  StackSigns signs(timeline.trace());
  std::optional<std::vector<Sample>> feeding;
  for (const TrackId thread : timeline.threads(process)) {
    const std::vector<EventIndex> passes = passes_of(timeline, thread);
    if (passes.empty()) continue;
    if (!feeding) feeding = feeding_samples(timeline, process, signs);
    ServedLoop loop(timeline, thread, signs);
    if (!loop.serves({timeline[passes.front()].start_ns, timeline[passes.back()].end_ns()},
                     *feeding))
      continue;
    const std::vector<Interval> cores = cores_of_requests(timeline, thread, passes);
    int64_t start_ns = cores.front().start_ns;
    for (size_t i = 0; i + 1 < cores.size(); ++i) {
      const Interval idle = loop.idle_in({cores[i].end_ns, cores[i + 1].start_ns});
      requests.push_back({{start_ns, idle.start_ns}, thread});
      start_ns = idle.end_ns;
    }
    requests.push_back({{start_ns, cores.back().end_ns}, thread});
  }
  return omits_passes(timeline, process) ? std::vector<ServedRequest>() : requests;
}

}  // namespace gapscope::analyzers
